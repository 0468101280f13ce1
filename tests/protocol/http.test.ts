// What the Worker answers before a request is a tool call: health, authentication, Origin, size and HTTP's own errors.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { guard } from "../support/policy.ts";
import { ERAS, LEGACY } from "../support/protocol.ts";
import { assertOk } from "../support/results.ts";

const gateway = await startGateway();
const script = { tools: { echo: {} } };
const ECHO = { name: "echo", arguments: {} };

test("with no policy the gateway is healthy and lists no tools", async () => {
  assert.equal((await fetch(`${gateway.url}/healthz`)).status, 200);
  assert.deepEqual(await (await gateway.mintKey()).tools(), []);
});

test("a missing or short secret gives 503 everywhere, naming only that secret", async () => {
  const broken = await startGateway({ vars: { SIGNING_SECRET: undefined } });
  const assertNames = async (named: string, other: string) => {
    for (const [method, path] of [
      ["GET", "/healthz"],
      ["POST", "/mcp"],
      ["GET", "/admin/keys"],
    ] as const) {
      const { status, text } = await broken.admin(method, path);
      assert.equal(status, 503, path);
      assert.ok(text.includes(named) && !text.includes(other), text);
    }
  };
  await assertNames("SIGNING_SECRET", "ADMIN_TOKEN");
  await broken.restart({ SIGNING_SECRET: "s".repeat(32), ADMIN_TOKEN: "a".repeat(31) });
  await assertNames("ADMIN_TOKEN", "SIGNING_SECRET");
});

test("the health check fails when the database has lost its tables", async () => {
  const broken = await startGateway();
  for (const { name } of await broken.sql(
    "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_cf_*' AND name NOT GLOB 'sqlite_*'",
  )) {
    await broken.sql(`ALTER TABLE ${name} RENAME TO lost_${name}`);
  }
  assert.equal((await fetch(`${broken.url}/healthz`)).status, 503);
});

test("anything but a key's own token is 401 with a challenge", async () => {
  const { agent, upstream } = await guard(gateway, script);
  const middle = agent.token.length >> 1;
  const altered =
    agent.token.slice(0, middle) + (agent.token[middle] === "a" ? "b" : "a") + agent.token.slice(middle + 1);
  const tokens = ["slk_", "slk_ÿ", altered, agent.token.slice(0, -1), `${agent.token}a`, gateway.vars.ADMIN_TOKEN];
  for (const authorization of [
    null,
    "",
    "Bearer",
    `Basic ${agent.token}`,
    ...tokens.map((token) => `Bearer ${token}`),
  ]) {
    const reply = await agent.request("tools/call", ECHO, { headers: { authorization } });
    assert.equal(reply.status, 401, String(authorization));
    assert.match(reply.headers.get("www-authenticate") ?? "", /^Bearer/);
  }
  assert.equal(upstream.calls().length, 0);
});

test("a token from another environment is 401", async () => {
  const foreign = await (await startGateway()).mintKey();
  assert.equal((await new Agent(`${gateway.url}/mcp`, foreign).request("tools/list")).status, 401);
});

test("a request with an Origin is 403 unless the policy lists exactly that origin", async () => {
  const from = async (agent: Agent, origin: string) =>
    (await agent.request("tools/call", ECHO, { headers: { origin } })).status;

  const closed = await guard(gateway, script);
  for (const origin of ["https://app.example.com", gateway.url, "null"]) {
    assert.equal(await from(closed.agent, origin), 403, origin);
  }
  assert.equal(closed.upstream.calls().length, 0);

  const { agent } = await guard(gateway, script, { allowed_origins: ["https://app.example.com"] });
  assert.equal(await from(agent, "https://app.example.com"), 200);
  for (const origin of [
    "http://app.example.com",
    "https://app.example.com:444",
    "https://app.example.com.example.net",
  ]) {
    assert.equal(await from(agent, origin), 403, origin);
  }
});

test("a body of exactly the limit passes and one byte more is 413", async () => {
  const { agent, upstream } = await guard(gateway, script);
  const body = JSON.stringify(agent.message("tools/call", ECHO));
  const headers = agent.mirrors("tools/call", ECHO);
  assertOk((await agent.post(body.padEnd(65_536), { headers })).result);
  assert.equal((await agent.post(body.padEnd(65_537), { headers })).status, 413);
  assert.equal(upstream.calls().length, 1);
});

test("the body limit counts bytes and follows the policy", async () => {
  const { agent } = await guard(gateway, script, { limits: { body_bytes: 2000 } });
  assertOk(await agent.call("echo", { text: "a".repeat(1000) }));
  assert.equal(
    (await agent.request("tools/call", { name: "echo", arguments: { text: "水".repeat(1000) } })).status,
    413,
  );
});

test("a chunked body is refused once it passes the limit, though it never ends", async () => {
  const { agent } = await guard(gateway, script);
  const unending = new ReadableStream({ start: (stream) => stream.enqueue(Buffer.alloc(70_000, " ")) });
  assert.equal((await agent.post(unending, { signal: AbortSignal.timeout(20_000) })).status, 413);
  assertOk(await agent.call("echo"));
});

test("a body that is not declared as JSON is 415", async () => {
  const { agent, upstream } = await guard(gateway, script);
  for (const type of [
    "text/plain",
    "application/x-www-form-urlencoded",
    "application/jsonp",
    "text/plain; application/json",
  ]) {
    assert.equal((await agent.request("tools/call", ECHO, { headers: { "content-type": type } })).status, 415, type);
  }
  assert.equal(upstream.calls().length, 0);
});

test("/mcp takes only POST, and an unknown path is 404", async () => {
  const { token } = await gateway.mintKey();
  const headers = { authorization: `Bearer ${token}` };
  for (const method of ["GET", "PUT", "DELETE"]) {
    const reply = await gateway.admin(method, "/mcp", undefined, headers);
    assert.equal(reply.status, 405, method);
    assert.match(reply.headers.get("allow") ?? "", /POST/);
  }
  for (const path of ["/nowhere", "/mcp/tools", "/.well-known/oauth-protected-resource"]) {
    assert.equal((await gateway.admin("GET", path, undefined, headers)).status, 404, path);
  }
});

for (const era of ERAS) {
  test(`${era}: an unknown method is -32601 and an unknown tool is -32602`, async () => {
    const agent = (await guard(gateway, script)).agent.speaking(era);
    const method = await agent.request("tools/explode", {}, { id: "first" });
    // To an older client, 404 would mean that its session has ended.
    assert.deepEqual([method.status, method.id, method.error?.code], [era === LEGACY ? 200 : 404, "first", -32601]);
    const tool = await agent.request("tools/call", { name: "explode" }, { id: 0 });
    assert.deepEqual([tool.id, tool.error?.code], [0, -32602]);
  });
}
