// Stock clients each complete a read and a confirmed write. The tools have output schemas, which these clients enforce.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ROOT } from "../../scripts/runtime.ts";
import type { Agent } from "../support/agent.ts";
import { connectV1, connectV2 } from "../support/clients.ts";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { guard } from "../support/policy.ts";
import { dataOf, type ToolResult } from "../support/results.ts";
import { jsonResult } from "../support/upstream.ts";

const gateway = await startGateway();
const PYTHON = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "sluice/python/bin/python");

/** Each returns the results of the read and of the confirmation. */
const CLIENTS: Record<string, (agent: Agent) => Promise<ToolResult[]>> = {
  "the TypeScript 1.x client": async (agent) => readAndWrite(await connectV1(agent)),
  "the TypeScript 2.x client in the modern era": async (agent) => readAndWrite(await connectV2(agent)),
  "the TypeScript 2.x client in the legacy era": async (agent) =>
    readAndWrite(await connectV2(agent, { versionNegotiation: { mode: "legacy" } })),
  "the Python client in the era that it negotiates": (agent) => python(agent, "auto"),
  "the Python client in the legacy era": (agent) => python(agent, "legacy"),
  "a stdio client through mcp-remote": async (agent) => readAndWrite(await throughMcpRemote(agent)),
};

for (const [client, run] of Object.entries(CLIENTS)) {
  test(`${client} completes a read and a confirmed write`, async () => {
    const contact = { name: "Ana", email: "ana@example.com" };
    const outputSchema = {
      type: "object",
      required: ["name", "email"],
      properties: { name: { type: "string" }, email: { type: "string", pattern: "@" } },
      additionalProperties: false,
    };
    const tools = {
      get_contact: { outputSchema, run: () => jsonResult(contact) },
      rename_contact: { outputSchema, run: ({ name }: Json) => jsonResult({ ...contact, name }) },
    };
    const { agent, upstream } = await guard(
      gateway,
      { tools },
      { tools: { get_contact: {}, rename_contact: { effect: "write" } } },
    );

    const [read, written] = (await run(agent)).map(dataOf);
    assert.equal(read.name, "Ana");
    assert.match(read.email, /^\[email#/);
    assert.equal(written.name, "Bea");
    assert.deepEqual(
      upstream.calls("rename_contact").map(({ args }) => args),
      [{ id: "c1", name: "Bea" }],
    );
  });
}

async function readAndWrite(client: { listTools(): Promise<unknown>; callTool(params: Json): Promise<Json> }) {
  await client.listTools();
  const read = await client.callTool({ name: "get_contact", arguments: { id: "c1" } });
  const proposal = await client.callTool({ name: "rename_contact", arguments: { id: "c1", name: "Bea" } });
  const { proposal_id } = proposal.structuredContent;
  return [read, await client.callTool({ name: "confirm_change", arguments: { proposal_id } })];
}

async function python({ url, token }: Agent, mode: string) {
  const script = join(import.meta.dirname, "python_client.py");
  const { stdout } = await promisify(execFile)(PYTHON, [script, url, mode], {
    env: { ...process.env, SLUICE_TOKEN: token },
  });
  return JSON.parse(stdout);
}

async function throughMcpRemote({ url, token }: Agent) {
  const config = mkdtempDisposableSync(join(tmpdir(), "sluice-mcp-remote-"));
  const client = new Client({ name: "stdio-client", version: "1.0.0" });
  after(() => client.close().finally(config.remove));
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [join(ROOT, "node_modules/.bin/mcp-remote"), url, "--header", `Authorization: Bearer ${token}`, "--silent"],
      env: { MCP_REMOTE_CONFIG_DIR: config.path },
    }),
  );
  return client;
}
