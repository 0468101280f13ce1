// A gateway on this machine: its port, `wrangler dev`, and the cron that the local runtime does not fire.

import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import * as wrangler from "./wrangler.ts";

export interface LocalOptions {
  port: number;
  /** The gateway's Wrangler configuration. */
  config: string;
  /** The configurations of Workers that it reaches by service binding. */
  services: string[];
  /** Where D1 and the objects keep their files. */
  state: string;
}

/** Migrates, starts `wrangler dev`, and returns its URL once it is healthy. It and this process end together. */
export async function startLocal({ port, config, services, state }: LocalOptions): Promise<string> {
  await claimPort(port);
  const local = ["--local", "--persist-to", state, "--config", config];
  await wrangler.capture(["d1", "migrations", "apply", "DB", ...local]);

  const others = services.flatMap((path) => ["--config", path]);
  const address = ["--ip", "127.0.0.1", "--port", `${port}`];
  const child = wrangler.start(["dev", ...local, ...others, ...address], ["ignore", "inherit", "inherit"]);
  child.on("exit", (code) => process.exit(code ?? 1));
  process.on("exit", () => child.kill());
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill());

  const url = `http://127.0.0.1:${port}`;
  await healthy(url);
  scheduleCron(url);
  return url;
}

/** A port as it was given on the command line. */
export function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new Error(`PORT must be a number up to 65535, not "${text}"`);
  return Number(text);
}

/** Runs the scheduled handler of the Worker behind a Miniflare or `wrangler dev` entry URL, and waits for it. */
export async function fireCron(entry: URL | string, at: Date): Promise<void> {
  const response = await fetch(new URL(`/cdn-cgi/local/scheduled?time=${at.getTime()}`, entry));
  const outcome = await response.text();
  if (!response.ok) throw new Error(`the cron ended with: ${outcome}`);
}

/** Fires the cron at the start of each minute, as Cloudflare does and the local runtime does not. */
export function scheduleCron(entry: URL | string): void {
  const minute = 60_000;
  const after = (previous: number) => {
    const next = (Math.floor(Math.max(previous, Date.now()) / minute) + 1) * minute;
    setTimeout(() => {
      fireCron(entry, new Date(next)).catch(console.error);
      after(next);
    }, next - Date.now()).unref();
  };
  after(0);
}

/** Fails if the port is taken, so that the admin token is never sent to whatever holds it. */
async function claimPort(port: number): Promise<void> {
  const probe = createServer().listen(port, "127.0.0.1");
  await once(probe, "listening").catch((error) => {
    throw new Error(`${error.message}. Choose another port with --port, or with PORT= for make.`);
  });
  await once(probe.close(), "close");
}

async function healthy(url: string): Promise<void> {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(200)) {
    const response = await fetch(`${url}/healthz`).catch(() => undefined);
    if (response?.ok) return;
    if (response) throw new Error(`/healthz answered ${response.status}: ${await response.text()}`);
  }
  throw new Error(`nothing answered at ${url}`);
}
