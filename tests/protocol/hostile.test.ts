// Requests and upstreams that would turn one part of the gateway against another, or against other keys.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { RpcError } from "../support/exchange.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, until } from "../support/http.ts";
import { guard } from "../support/policy.ts";
import { LEGACY } from "../support/protocol.ts";
import { assertOk, assertRefused, textOf } from "../support/results.ts";
import { textResult } from "../support/upstream.ts";

const SECRET = "sample-upstream-secret-0123456789";
const gateway = await startGateway({ vars: { UP_TOKEN: SECRET } });
const write = { effect: "write", tier: "auto" };

/** Starts a POST to /mcp on a bare socket, which lets the Host and the length be anything. */
function post(token: string, body: string, { host = "127.0.0.1", length = Buffer.byteLength(body) } = {}): Socket {
  const socket = connect(Number(new URL(gateway.url).port), "127.0.0.1").on("error", () => {});
  const headers = [
    `Host: ${host}`,
    `Authorization: Bearer ${token}`,
    "Content-Type: application/json",
    `Content-Length: ${length}`,
  ];
  socket.write(`POST /mcp HTTP/1.1\r\n${headers.join("\r\n")}\r\n\r\n${body}`);
  return socket;
}

async function statusOf(socket: Socket): Promise<number> {
  const [head] = await once(socket, "data");
  socket.destroy();
  return Number(String(head).split(" ")[1]);
}

test("no Host header turns an agent's request into an operator's command", async () => {
  const { agent } = await guard(gateway, { tools: { echo: {} } });
  const by = { actor: "someone", request_id: "req", at: new Date().toISOString() };
  const command = JSON.stringify({ change: { change: { scopes: ["pii"] }, by } });
  for (const host of ["x#", "x?", "object\\command#", "x\\granted?", "x/command#", "a@x"]) {
    assert.ok([400, 404].includes(await statusOf(post(agent.token, command, { host }))), host);
  }
  assert.deepEqual((await gateway.admin("GET", `/admin/keys/${agent.id}`)).body.scopes, []);
});

test("uploads that stall keep no other key's large call waiting, and a revoked token's is not read", async () => {
  const { agent } = await guard(
    gateway,
    { tools: { echo: { run: () => textResult("ok") } } },
    { limits: { body_bytes: 10 << 20 } },
  );
  const [staller, revoked] = [await gateway.mintKey(), await gateway.mintKey()];
  await gateway.admin("POST", `/admin/keys/${revoked.id}/revoke`);
  assert.equal(await statusOf(post(revoked.token, "{", { length: 10 << 20 })), 401);
  const stalled = [10 << 20, 2 << 20].map((length) => post(staller.token, "{", { length }));
  await sleep(200);
  assertOk(await agent.call("echo", { text: "word ".repeat(50_000) }, { signal: AbortSignal.timeout(20_000) }));
  for (const socket of stalled) socket.destroy();
});

test("quiet streams of one key do not cost another key's write its answer", async () => {
  const chatty = {
    run: (_: Json, exchange: Json) => {
      for (const delay of [0, 50]) setTimeout(() => exchange.log("y ".repeat(70_000)), delay);
    },
  };
  const tools = { chatty, big: { run: () => textResult("ok ".repeat(50_000)) } };
  const { agent, upstream } = await guard(
    gateway,
    { tools },
    { upstream: { timeout: "20s" }, tools: { chatty: {}, big: write } },
  );
  const hangUps = [1, 2].map((n) => agent.abandon("tools/call", { name: "chatty", arguments: { n } }));
  await until("both streams", () => upstream.calls("chatty").length === 2);
  await sleep(300);
  assertOk(await (await gateway.mintKey()).call("big", {}, { signal: AbortSignal.timeout(10_000) }));
  for (const hangUp of hangUps) hangUp();
});

test("large rows that finish together are stored in records that D1 can take", async () => {
  const script = { tools: { slow: { run: () => undefined } } };
  const { agent, upstream } = await guard(gateway, script, { limits: { loop_calls: 100 } });
  const client = agent.speaking(LEGACY);
  await client.tools();
  const args = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [n + "\u{20000}".repeat(198), 1]));
  const calls = Array.from({ length: 60 }, () =>
    client.request("tools/call", { name: "slow", arguments: args }, { id: 7 }),
  );
  await until("all the calls", () => upstream.calls().length === 60);
  await client.send({ method: "notifications/cancelled", params: { requestId: 7 } });
  await Promise.all(calls);
  await gateway.audit({ key: agent.id, tool: "slow" }, 60);
  const [{ longest }] = await gateway.objectSql(agent.id, "SELECT max(octet_length(value)) AS longest FROM records");
  assert.ok(longest < 400_000, String(longest));
});

test("arguments that would take exponential time to check are refused, and ordinary nesting is not", async () => {
  const node = (op: string) => ({
    type: "object",
    properties: { op: { const: op }, of: { type: "array", items: { $ref: "#/$defs/filter" } } },
  });
  const $defs = { filter: { anyOf: [node("and"), node("or"), { type: "string" }] } };
  const inputSchema = { type: "object", properties: { filter: { $ref: "#/$defs/filter" } }, $defs };
  const { agent } = await guard(gateway, { tools: { search: { inputSchema } } });
  const nested = (depth: number): Json => (depth === 0 ? "x" : { op: "or", of: [nested(depth - 1)] });
  assertOk(await agent.call("search", { filter: { op: "and", of: Array(50).fill(nested(5)) } }));
  assert.match(assertRefused(await agent.call("search", { filter: nested(28) }), "invalid_arguments"), /too deeply/);
});

test("a small request cannot expand into a preview larger than the isolate", async () => {
  const preview = "args.ids.map(id, {'to': id, 'text': args.text})";
  const { agent } = await guard(gateway, { tools: { send: {} } }, { tools: { send: { effect: "write", preview } } });
  const args = { ids: Array.from({ length: 3000 }, (_, n) => n), text: "word ".repeat(6000) };
  assert.match(assertRefused(await agent.call("send", args), "rule_failed"), /bytes/);
});

test("a definition reaches agents without hidden characters or the upstream's secret", async () => {
  const description = `Reads notes.\u{E0049}\u{E0047} Uses ${SECRET}.`;
  const { agent } = await guard(
    gateway,
    { tools: { read: { description } } },
    { upstream: { auth: { bearer: "UP_TOKEN" } } },
  );
  assert.equal((await agent.tools())[0].description, "Reads notes.\\u{e0049}\\u{e0047} Uses [redacted].");
});

test("a write that ends in an internal error is unknown, and one that is turned down can be sent again", async () => {
  const fail = { run: ({ code }: Json) => Promise.reject(new RpcError(code, "no")) };
  const { agent, upstream } = await guard(gateway, { tools: { fail } }, { tools: { fail: write } });
  const send = (code: number) => agent.request("tools/call", { name: "fail", arguments: { code } });
  for (const code of [-32603, -32602, -32602]) assert.match((await send(code)).text, new RegExp(`"code":${code}`));
  assert.match(assertRefused(await agent.call("fail", { code: -32603 }), "duplicate_write"), /unknown/);
  assert.equal(upstream.calls().length, 3);
});

test("the same write for another tenant is no duplicate", async () => {
  const { agent } = await guard(
    gateway,
    { tools: { save: {} } },
    { tools: { save: { ...write, bind: { tenant: "key.tenant" } } } },
  );
  assertOk(await agent.call("save"));
  await gateway.admin("PATCH", `/admin/keys/${agent.id}`, { tenant: "globex" });
  assertOk(await agent.call("save"));
  assertRefused(await agent.call("save"), "duplicate_write");
});

test("a stream that the upstream closes for polling is resumed, and the write is sent once", async () => {
  const stream = { "content-type": "text/event-stream" };
  const save = {
    run: (_: Json, { response }: Json) => void response.writeHead(200, stream).end("id: 7\nretry: 150\ndata:\n\n"),
  };
  const { agent, upstream } = await guard(gateway, { era: LEGACY, tools: { save } }, { tools: { save: write } });
  upstream.script.intercept = ({ httpMethod, headers, response }) => {
    if (httpMethod !== "GET" || headers["last-event-id"] !== "7") return false;
    const reply = { jsonrpc: "2.0", id: upstream.calls()[0]?.message.id, result: textResult("saved") };
    return response.writeHead(200, stream).end(`id: 8\ndata: ${JSON.stringify(reply)}\n\n`);
  };
  assert.match(textOf(assertOk(await agent.call("save"))), /saved/);
  assert.equal(upstream.calls().length, 1);
});

test("REPLACE cannot overwrite an audit row", async () => {
  const agent = await gateway.mintKey();
  await gateway.audit({ key: agent.id });
  const columns = (await gateway.sql("SELECT name FROM pragma_table_info('audit')")).map(({ name }) =>
    name === "tool" ? "'edited'" : name,
  );
  await gateway.sql(`REPLACE INTO audit SELECT ${columns} FROM audit WHERE key_id = ?`, agent.id);
  assert.deepEqual(await gateway.sql("SELECT tool FROM audit WHERE key_id = ?", agent.id), [{ tool: "key.mint" }]);
});

test("a dry run is refused where there is none, and a window too long to store is refused at the push", async () => {
  assert.equal((await gateway.admin("POST", "/admin/keys?dry_run=true", { name: "trial" })).status, 422);
  assert.match(
    (await gateway.admin("PUT", "/admin/policy", '[limits]\nduplicate_window = "9999y"')).text,
    /at most 30days/,
  );
});
