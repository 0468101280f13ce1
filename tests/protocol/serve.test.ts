// `make serve` and `make dev`, as the programs that they start.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { ROOT } from "../../scripts/runtime.ts";
import { Agent } from "../support/agent.ts";
import { connectV1 } from "../support/clients.ts";
import { freePort, type Json, until } from "../support/http.ts";
import { policyFor } from "../support/policy.ts";
import { assertOk, assertRefused } from "../support/results.ts";
import { startUpstream } from "../support/upstream.ts";

const directory = mkdtempSync(join(tmpdir(), "sluice-serve-"));
after(() => rmSync(directory, { recursive: true }));

/** Runs a script in a process group of its own, until it prints `ready`. */
async function run(script: string, args: string[], ready: RegExp) {
  const child = spawn(process.execPath, [join(ROOT, "scripts", script), ...args], { detached: true });
  const closed = once(child, "close");
  const running = () => child.exitCode === null && child.signalCode === null;
  const program = {
    output: "",
    async kill() {
      if (running() && child.pid) process.kill(-child.pid, "SIGKILL");
      await closed;
    },
  };
  after(program.kill);
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (program.output += chunk));
  await until(`${script} to be ready`, () => ready.test(program.output) || !running(), 120_000);
  assert.match(program.output, ready);
  return program;
}

test("serve stops whole on kill -9, and its state remembers a confirmed write", async () => {
  const adminToken = "a".repeat(32);
  const vars = join(directory, "vars");
  writeFileSync(vars, `\uFEFFADMIN_TOKEN=${adminToken}\r\n# A comment\r\nSIGNING_SECRET="${"s".repeat(32)}"\r\n`);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const serve = () =>
    run("serve.ts", ["--port", `${port}`, "--state", join(directory, "serve"), "--vars", vars], /listening/);
  const admin = async (method: string, path: string, body: string): Promise<Json> =>
    (
      await fetch(url + path, {
        method,
        body,
        headers: { authorization: `Bearer ${adminToken}`, "content-type": "application/json" },
      })
    ).json();

  const first = await serve();
  const upstream = await startUpstream({ tools: { send: {} } });
  await admin("PUT", "/admin/policy", policyFor(upstream, { tools: { send: { effect: "write" } } }));
  const agent = new Agent(`${url}/mcp`, await admin("POST", "/admin/keys", '{"name": "agent", "scopes": []}'));
  const proposal = await agent.propose("send");
  assertOk(await agent.confirm(proposal));
  await until("the call in the log", () => first.output.includes(agent.id));

  await first.kill();
  await assert.rejects(fetch(`${url}/healthz`));

  await serve();
  assertRefused(await agent.confirm(proposal), "proposal_used");
  assert.equal(upstream.calls().length, 1);
});

test("dev prints a URL and tokens that work, and a curl command that lists the tools", async () => {
  const args = ["--port", `${await freePort()}`, "--state", join(directory, "dev")];
  const { output } = await run("dev.ts", args, /Ctrl-C/);
  const printed = (label: string) => new RegExp(`^ +${label} +(\\S+)`, "m").exec(output)?.[1] ?? "";

  const client = await connectV1({ url: printed("MCP URL"), token: printed("Token") });
  assertOk((await client.callTool({ name: "list_contacts" })) as Json);

  const headers = { authorization: `Bearer ${printed("Admin token")}` };
  assert.equal((await fetch(new URL("/admin/keys", printed("MCP URL")), { headers })).status, 200);
  assert.equal((await fetch(printed("Console"))).status, 200);

  const body = /-d '(.*)'/.exec(output)?.[1];
  const curl = {
    method: "POST",
    body,
    headers: { authorization: `Bearer ${printed("Token")}`, "content-type": "application/json" },
  };
  assert.match(await (await fetch(printed("MCP URL"), curl)).text(), /list_contacts/);
});
