// A public stdio server, unmodified, behind a stock stdio-to-HTTP bridge.

import { spawn } from "node:child_process";
import { join } from "node:path";
import { after } from "node:test";
import { ROOT } from "../../scripts/runtime.ts";
import { freePort, until } from "./http.ts";

/** Starts an installed server's command until the enclosing test or file ends, and returns its MCP URL. */
export async function startBridge(command: string, args: string[] = [], env: NodeJS.ProcessEnv = {}): Promise<string> {
  const port = await freePort();
  const bin = (name: string) => join(ROOT, "node_modules/.bin", name);
  const bridge = spawn(
    process.execPath,
    [bin("mcp-proxy"), "--host", "127.0.0.1", "--port", `${port}`, "--", process.execPath, bin(command), ...args],
    { stdio: "ignore", env: { ...process.env, ...env } },
  );
  // The server ends when its standard input closes with the bridge.
  after(() => bridge.kill("SIGKILL"));
  await until("the bridge to listen", () => fetch(`http://127.0.0.1:${port}/ping`).catch(() => undefined), 60_000);
  return `http://127.0.0.1:${port}/mcp`;
}
