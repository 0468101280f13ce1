// The built `sluice` command, run in a folder of its own against one gateway.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { ROOT } from "../../scripts/runtime.ts";
import type { Gateway } from "./gateway.ts";
import type { Json } from "./http.ts";

const BINARY = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/sluice");

export interface RunOptions {
  /** The exit code that is asserted. Default: 0. */
  exits?: number;
  /** Over SLUICE_URL and SLUICE_ADMIN_TOKEN. Undefined removes one. */
  env?: NodeJS.ProcessEnv;
  input?: string;
}

export class Shell {
  readonly directory = realpathSync(mkdtempSync(join(tmpdir(), "sluice-shell-")));
  readonly #env: NodeJS.ProcessEnv;

  constructor(gateway: Gateway) {
    this.#env = { SLUICE_URL: gateway.url, SLUICE_ADMIN_TOKEN: gateway.vars.ADMIN_TOKEN };
    after(() => rmSync(this.directory, { recursive: true }));
  }

  /** Runs the command to its end. `said` is both of its streams. */
  async run(args: string[], { exits = 0, env, input }: RunOptions = {}): Promise<{ stdout: string; said: string }> {
    const child = this.start(args, env);
    child.stdin.end(input);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    assert.equal(code, exits, `sluice ${args.join(" ")}\n${stdout}${stderr}`);
    return { stdout, said: stdout + stderr };
  }

  async json(args: string[], options?: RunOptions): Promise<Json> {
    return JSON.parse((await this.run([...args, "--json"], options)).stdout);
  }

  /** Starts the command, which is killed if it outlives the enclosing test. */
  start(args: string[], env: NodeJS.ProcessEnv = {}): ChildProcessWithoutNullStreams {
    const child = spawn(BINARY, args, { cwd: this.directory, env: { ...this.#env, ...env } });
    after(() => child.kill());
    return child;
  }

  write(name: string, content: string): string {
    const path = join(this.directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  read(name: string): string {
    return readFileSync(join(this.directory, name), "utf8");
  }
}
