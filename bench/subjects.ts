// Starting what is measured: the upstream, the floor and Sluice, each on a runtime of its own.

import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { randomSecrets } from "../scripts/example.ts";
import { type LaunchOptions, launch, type Runtime, type Vars } from "../scripts/runtime.ts";
import { SEED } from "./data.ts";
import type { Endpoint } from "./load.ts";

const scratch = mkdtempSync(join(tmpdir(), "sluice-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export const freshDirectory = (): string => mkdtempSync(join(scratch, "state-"));

/** Returns its origin. It stops when this process does. */
export async function startUpstream(): Promise<string> {
  const child = fork(join(import.meta.dirname, "upstream.ts"), { env: { ...process.env, BENCH_SEED: String(SEED) } });
  const [port] = await once(child, "message");
  return `http://127.0.0.1:${port}`;
}

/** A Worker on workerd, which can be started again on the same state. */
export class Subject {
  runtime!: Runtime;
  protected options: LaunchOptions;

  constructor(options: Pick<LaunchOptions, "vars" | "entry">) {
    this.options = { state: freshDirectory(), log: () => {}, ...options };
  }

  async start(): Promise<this> {
    this.runtime = await launch(this.options);
    return this;
  }

  stop(): Promise<void> {
    return this.runtime.miniflare.dispose();
  }

  endpoint(token = "none"): Endpoint {
    return { url: `${this.runtime.url}/mcp`, token };
  }
}

/** One of this directory's Workers, as JavaScript. */
export function workerSource(file: string): string {
  return transformSync(readFileSync(join(import.meta.dirname, file), "utf8"), { loader: "ts" }).code;
}

export function floor(upstream: string): Subject {
  return new Subject({ vars: { UPSTREAM: `${upstream}/mcp` }, entry: workerSource("floor.ts") });
}

export class Sluice extends Subject {
  constructor(upstream: string, entry?: string) {
    const secrets = randomSecrets(["ADMIN_TOKEN", "SIGNING_SECRET", "UPSTREAM_TOKEN", "HOOK_SECRET"]);
    super({ vars: { ...secrets, HOOK_URL: `${upstream}/hook` }, entry });
  }

  get vars(): Vars {
    return this.options.vars;
  }

  async admin(method: string, path: string, body?: string): Promise<string> {
    const headers = { authorization: `Bearer ${this.vars.ADMIN_TOKEN}` };
    const response = await fetch(this.runtime.url + path, { method, headers, body });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text;
  }

  async mint(): Promise<{ id: string; token: string }> {
    return JSON.parse(await this.admin("POST", "/admin/keys", '{"name":"bench","scopes":["bench"],"tenant":"acme"}'));
  }
}
