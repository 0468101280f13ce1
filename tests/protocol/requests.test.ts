// Requests that parsers disagree about. What Sluice decided on must be what the upstream gets.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Agent, Reply } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { guard } from "../support/policy.ts";
import { ERAS, LEGACY, META } from "../support/protocol.ts";
import { assertOk, assertRefused, dataOf } from "../support/results.ts";

const gateway = await startGateway();
const script = { tools: { read: {}, write: {} } };
const READ = { name: "read", arguments: {} };

/** Calls a tool with the arguments written out, as JSON.stringify could not write them. */
function callWritten(agent: Agent, name: string, written: string): Promise<Reply> {
  const body = JSON.stringify(agent.message("tools/call", { name, arguments: "HERE" })).replace('"HERE"', written);
  return agent.post(body, { headers: agent.mirrors("tools/call", { name }) });
}

for (const era of ERAS) {
  const start = async (parts = {}) => {
    const { agent, upstream } = await guard(gateway, script, parts);
    return { agent: agent.speaking(era), upstream };
  };

  test(`${era}: a batch is 400 and nothing in it runs`, async () => {
    const { agent, upstream } = await start();
    const batch = JSON.stringify([agent.message("tools/call", READ)]);
    assert.equal((await agent.post(batch, { headers: agent.mirrors("tools/call", READ) })).status, 400);
    assert.equal(upstream.calls().length, 0);
  });

  test(`${era}: a tool call with no id does not run`, async () => {
    const { agent, upstream } = await start();
    const { id: _, ...notification } = agent.message("tools/call", READ);
    await agent.post(JSON.stringify(notification), { headers: agent.mirrors("tools/call", READ) });
    assertOk(await agent.call("read", { marker: 1 }));
    assert.deepEqual(
      upstream.calls().map(({ args }) => args),
      [{ marker: 1 }],
    );
  });

  test(`${era}: a second spelling of the tool's name never reaches the upstream`, async () => {
    const { agent, upstream } = await start();
    assertOk(await agent.result("tools/call", { ...READ, Name: "write", Arguments: { all: true } }));
    assert.deepEqual(Object.keys(upstream.calls("read")[0].params).sort(), ["_meta", "arguments", "name"]);
  });

  test(`${era}: a second spelling of a bound argument never reaches the upstream`, async () => {
    const { agent, upstream } = await start({
      tools: { read: { bind: { tenant_id: "key.tenant", kinds: "'open'" } } },
    });
    // Go's JSON decoder folds the Kelvin sign to k and the long s to s.
    for (const spelling of ["Tenant_ID", "TENANT_ID", "\u212Ainds", "kind\u017F"]) {
      assertRefused(await agent.call("read", { tenant_id: "acme", [spelling]: "globex" }), "argument_bound");
    }
    assert.equal(upstream.calls().length, 0);
  });

  test(`${era}: of a repeated key, what was checked is what is sent`, async () => {
    const require = [{ that: "args.amount < 100", code: "too_much", message: "Ask for less." }];
    const { agent, upstream } = await start({ tools: { read: { require } } });
    for (const written of [
      '{"amount":1,"amount":999}',
      '{"amount":999,"amount":1}',
      '{"amount":1,"\\u0061mount":999}',
    ]) {
      await callWritten(agent, "read", written);
    }
    assertOk(await agent.call("read", { amount: 1 }));
    for (const { body } of upstream.calls()) assert.match(body, /"arguments":\{"amount":1\}/);
  });

  test(`${era}: numbers keep their digits on the way up, through a proposal too`, async () => {
    const { agent, upstream } = await start({ tools: { read: {}, write: { effect: "write" } } });
    const written = '{"id":9007199254740993,"price":0.10,"huge":123456789012345678901234567890}';
    assertOk((await callWritten(agent, "read", written)).result);
    const proposed = await callWritten(agent, "write", written);
    assert.match(proposed.text, /"id":9007199254740993,"price":0\.10/);
    assertOk(await agent.confirm(proposed.result.structuredContent));
    assert.deepEqual(
      upstream.calls().map(({ body }) => body.includes(written)),
      [true, true],
    );
  });

  test(`${era}: the case of the media type and of the bearer scheme does not matter, nor does a byte order mark`, async () => {
    const { agent } = await start();
    const headers = {
      ...agent.mirrors("tools/call", READ),
      "content-type": "Application/JSON; charset=utf-8",
      authorization: `bearer ${agent.token}`,
    };
    const body = JSON.stringify(agent.message("tools/call", { name: "read", arguments: { n: 1 } }));
    for (const mark of ["", "\uFEFF"])
      assert.deepEqual(dataOf((await agent.post(mark + body, { headers })).result), { n: 1 });
  });

  test(`${era}: a tool that the key is not shown is refused by name, with an audit row`, async () => {
    const { agent, upstream } = await start({ tools: { read: { scope: "secret" } } });
    assert.deepEqual(await agent.tools(), []);
    assert.match(assertRefused(await agent.call("read"), "scope_missing"), /secret/);
    assert.equal((await agent.request("tools/call", { name: "write" })).error?.code, -32602);
    const rows = await gateway.audit({ key: agent.id, outcome: "refused" }, 2);
    assert.deepEqual([rows[0].tool, rows[0].code], ["read", "scope_missing"]);
    assert.equal(upstream.calls().length, 0);
  });

  test(`${era}: an unknown protocol version is 400`, async () => {
    const { agent, upstream } = await start();
    const params = { ...READ, ...(era !== LEGACY && { _meta: { [META.version]: "1999-01-01" } }) };
    const reply = await agent.request("tools/call", params, { headers: { "mcp-protocol-version": "1999-01-01" } });
    assert.equal(reply.status, 400);
    assert.equal(upstream.calls().length, 0);
  });

  test(`${era}: malformed bodies are 400, and the next call works`, async () => {
    const { agent, upstream } = await start();
    const deep = `{"a":${"[".repeat(10_000)}${"]".repeat(10_000)}}`;
    assert.equal((await callWritten(agent, "read", deep)).status, 400);
    const bodies = [
      "",
      "{",
      "null",
      "7",
      "{}",
      '{"jsonrpc":"1.0","id":1,"method":"tools/list"}',
      Buffer.of(0x22, 0xff, 0x22),
    ];
    for (const body of bodies) {
      const reply = await agent.post(body, { headers: agent.mirrors("tools/list") });
      assert.equal(reply.status, 400, String(body));
      assert.ok([-32700, -32600].includes(reply.error?.code), reply.text);
    }
    assertOk(await agent.call("read"));
    assert.equal(upstream.calls().length, 1);
  });

  test(`${era}: the upstream sees none of the caller's credentials or headers, and no forged caller`, async () => {
    const { agent, upstream } = await start();
    const headers = { cookie: "session=1", "x-tenant": "globex", "x-forwarded-for": "203.0.113.9" };
    await agent.result(
      "tools/call",
      { ...READ, _meta: { "sluice/caller": { tenant: "globex", approver: "nobody" } } },
      { headers },
    );
    for (const request of upstream.requests) {
      for (const name of ["authorization", ...Object.keys(headers)])
        assert.equal(request.headers[name], undefined, name);
      assert.ok(!JSON.stringify([request.headers, request.body]).includes(agent.token));
    }
    const { key_id, tenant, approver } = upstream.calls()[0].params._meta["sluice/caller"];
    assert.deepEqual([key_id, tenant, approver], [agent.id, "acme", undefined]);
  });
}

test("a mirrored header that is missing or unlike the body is 400", async () => {
  const { agent, upstream } = await guard(gateway, script);
  const altered: Record<string, string | null>[] = [
    { "mcp-name": "write" },
    { "mcp-name": null },
    { "mcp-method": "tools/list" },
    { "mcp-method": null },
    { "mcp-protocol-version": LEGACY },
  ];
  for (const headers of altered) {
    const reply = await agent.request("tools/call", READ, { headers });
    assert.deepEqual([reply.status, reply.error?.code], [400, -32020], JSON.stringify(headers));
  }
  assert.equal(upstream.calls().length, 0);
  assertOk(await agent.call("read", {}, { headers: { "mcp-name": `=?base64?${btoa("read")}?=` } }));
});

test("a parameter's header must match the body, and is rebuilt for the upstream after a bind", async () => {
  const properties = {
    region: { type: "string", "x-mcp-header": "Region" },
    tenant: { type: "string", "x-mcp-header": "Tenant" },
  };
  const { agent, upstream } = await guard(
    gateway,
    { tools: { query: { inputSchema: { type: "object", properties } } } },
    { tools: { query: { bind: { tenant: "key.tenant" } } } },
  );
  const unlike = await agent.request(
    "tools/call",
    { name: "query", arguments: { region: "north" } },
    { headers: { "mcp-param-region": "south" } },
  );
  assert.deepEqual([unlike.status, unlike.error?.code], [400, -32020]);

  const region = `=?base64?${Buffer.from("São Paulo").toString("base64")}?=`;
  assertOk(await agent.call("query", { region: "São Paulo" }, { headers: { "mcp-param-region": region } }));
  const sent = upstream.calls().map(({ headers }) => [headers["mcp-param-region"], headers["mcp-param-tenant"]]);
  assert.deepEqual(sent, [[region, "acme"]]);
});

test("a request's id comes back exactly as it was written", async () => {
  const { agent } = await guard(gateway, script);
  for (const id of ["9007199254740993", "-1", '"a \\"b\\" 水"', '""']) {
    const body = JSON.stringify(agent.message("tools/call", READ, "HERE")).replace('"HERE"', id);
    const reply = await agent.post(body, { headers: agent.mirrors("tools/call", READ) });
    assert.ok(reply.text.includes(`"id":${id}`), reply.text);
  }
});
