// Runs the Wrangler that this package depends on, in the current directory.

import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

const WRANGLER = fileURLToPath(new URL("bin/wrangler.js", import.meta.resolve("wrangler/package.json")));

export function start(args: string[], stdio: StdioOptions): ChildProcess {
  return spawn(process.execPath, [WRANGLER, ...args], { stdio });
}

/** Runs a command on the user's terminal, where it can ask questions. */
export async function run(args: string[]): Promise<void> {
  const [code] = await once(start(args, "inherit"), "exit");
  if (code !== 0) throw new Error(`\`wrangler ${args.join(" ")}\` failed.`);
}

/** Runs a command for its output. If it fails, the error holds what it said. */
export async function capture(args: string[]): Promise<string> {
  const child = start(args, ["ignore", "pipe", "pipe"]);
  const streams = [child.stdout, child.stderr] as Readable[];
  const [[code], stdout = "", stderr] = await Promise.all([once(child, "exit"), ...streams.map(text)]);
  if (code !== 0) throw new Error(`\`wrangler ${args.join(" ")}\` failed.\n${stderr}`);
  return stdout;
}
