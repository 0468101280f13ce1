// The program behind `make serve`, in a process group of its own that a test can kill outright.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { randomSecrets } from "../../scripts/example.ts";
import { ROOT } from "../../scripts/runtime.ts";
import { freePort, type Json, until } from "../support/http.ts";

export interface Server {
  url: string;
  /** An operator's request that must succeed. Returns the parsed reply. */
  admin(method: string, path: string, body?: string): Promise<Json>;
  /** `kill -9` of the whole group, then a start on the same port and state. */
  crash(): Promise<void>;
}

export async function startServer(): Promise<Server> {
  const directory = mkdtempSync(join(tmpdir(), "sluice-kills-"));
  const secrets = randomSecrets(["ADMIN_TOKEN", "SIGNING_SECRET"]);
  const lines = Object.entries(secrets).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(join(directory, "vars"), lines.join(""));
  const port = await freePort();
  const args = ["--port", `${port}`, "--state", join(directory, "state"), "--vars", join(directory, "vars")];

  let child: ChildProcess;
  const running = () => child.exitCode === null && child.signalCode === null;
  async function start() {
    let output = "";
    const script = join(ROOT, "scripts", "serve.ts");
    child = spawn(process.execPath, [script, ...args], { detached: true, stdio: ["ignore", "ignore", "pipe"] });
    child.stderr?.on("data", (chunk) => (output += chunk));
    await until("the server to listen", () => output.includes("listening") || !running(), 120_000);
    assert.ok(running(), output);
  }
  async function kill() {
    if (!running() || !child.pid) return;
    process.kill(-child.pid, "SIGKILL");
    await once(child, "close");
  }
  after(async () => {
    await kill();
    rmSync(directory, { recursive: true });
  });
  await start();

  const url = `http://127.0.0.1:${port}`;
  const headers = { authorization: `Bearer ${secrets.ADMIN_TOKEN}`, "content-type": "application/json" };
  return {
    url,
    async admin(method, path, body) {
      const response = await fetch(url + path, { method, headers, body });
      const text = await response.text();
      assert.ok(response.ok, `${method} ${path} gave ${response.status}: ${text}`);
      return JSON.parse(text);
    },
    crash: () => kill().then(start),
  };
}
