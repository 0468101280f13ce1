// Clients of either era against upstreams of either era, however those reply.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { guard } from "../support/policy.ts";
import { ERAS, LEGACY, MODERN } from "../support/protocol.ts";
import { assertOk, dataOf } from "../support/results.ts";
import type { Script } from "../support/upstream.ts";

const gateway = await startGateway();

const UPSTREAMS: Record<string, Script> = {
  "a modern upstream in JSON": { era: MODERN },
  "a modern upstream in streams": { era: MODERN, stream: true },
  "a legacy upstream in JSON": { era: LEGACY },
  "a legacy upstream in streams": { era: LEGACY, stream: true },
  "a legacy upstream with sessions in JSON": { era: LEGACY, sessions: true },
  "a legacy upstream with sessions in streams": { era: LEGACY, sessions: true, stream: true },
};

for (const [kind, script] of Object.entries(UPSTREAMS)) {
  for (const era of ERAS) {
    test(`a ${era} client reads and writes renamed tools of ${kind}`, async () => {
      const { agent: key, upstream } = await guard(
        gateway,
        { ...script, tools: { "notes.read": {}, "notes.write": {} } },
        { tools: { read: { name: "notes.read" }, write: { name: "notes.write", effect: "write" } } },
      );
      const agent = key.speaking(era);
      const names = (await agent.tools()).map(({ name }) => name);
      assert.ok(
        ["read", "write", "confirm_change"].every((name) => names.includes(name)),
        String(names),
      );

      const read = await agent.call("read", { note: 1 });
      assert.deepEqual(dataOf(read), { note: 1 });
      assert.equal(read.resultType, era === MODERN ? "complete" : undefined);

      assert.deepEqual(dataOf(await agent.confirm(await agent.propose("write", { note: 2 }))), { note: 2 });
      assert.deepEqual(
        upstream.calls().map(({ params }) => params.name),
        ["notes.read", "notes.write"],
      );
    });
  }
}

test("initialize agrees to each revision since 2025-03-26, and offers the latest for any other", async () => {
  const { agent } = await guard(gateway, { tools: { read: {} } });
  const asked = { "2025-03-26": "2025-03-26", "2025-06-18": "2025-06-18", [LEGACY]: LEGACY, "2024-11-05": LEGACY };
  for (const [protocolVersion, agreed] of Object.entries(asked)) {
    const params = { protocolVersion, capabilities: {}, clientInfo: { name: "test", version: "1" } };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params });
    const { result } = await agent.post(body, { headers: { "mcp-protocol-version": null } });
    assert.equal(result?.protocolVersion, agreed);
    assert.ok(result.capabilities.tools);
    assert.ok(Buffer.byteLength(result.instructions) <= 2048, "some clients cut instructions at 2 KB");
  }
});

test("a 2025-03-26 client, which sends no version header, is served", async () => {
  const { agent } = await guard(gateway, { tools: { read: {} } });
  assertOk(await agent.speaking(LEGACY).call("read", {}, { headers: { "mcp-protocol-version": null } }));
});

test("what differs by key is never marked as publicly cacheable", async () => {
  const { agent } = await guard(gateway, { tools: { read: {} } });
  for (const method of ["server/discover", "tools/list"])
    assert.equal((await agent.result(method)).cacheScope, "private");
});

test("each key keeps one upstream session, and no two keys share one", async () => {
  const { agent, upstream } = await guard(gateway, { era: LEGACY, sessions: true, tools: { read: {} } });
  const agents = [agent, await gateway.mintKey({ tenant: "acme" })];
  for (let round = 0; round < 3; round++) {
    await Promise.all(agents.map((each) => each.call("read", { key: agents.indexOf(each) })));
  }
  const sessionsOf = (requests: typeof upstream.requests) => [
    ...new Set(requests.map(({ headers }) => headers["mcp-session-id"])),
  ];
  const [first, second] = [0, 1].map((key) => sessionsOf(upstream.calls().filter(({ args }) => args.key === key)));
  assert.deepEqual([first.length, second.length], [1, 1]);
  assert.equal(new Set([...first, ...second, ...sessionsOf(upstream.received("tools/list"))]).size, 3);
});

test("the upstream's session id never reaches the client", async () => {
  const { agent, upstream } = await guard(gateway, { era: LEGACY, sessions: true, tools: { read: {} } });
  const reply = await agent.speaking(LEGACY).request("tools/call", { name: "read" });
  const seen = JSON.stringify([[...reply.headers], reply.text]);
  for (const session of upstream.sessions) assert.ok(!seen.includes(session));
});

test("calls at once in one upstream session have distinct ids, though their clients chose the same", async () => {
  const { agent, upstream } = await guard(gateway, { era: LEGACY, sessions: true, tools: { read: {} } });
  await agent.call("read");
  const results = await Promise.all([1, 2, 3].map((n) => agent.call("read", { n }, { id: 1 })));
  assert.deepEqual(results.map(dataOf), [{ n: 1 }, { n: 2 }, { n: 3 }]);
  assert.equal(new Set(upstream.calls().map(({ message }) => message.id)).size, 4);
});

test("an expired upstream session is renewed, and the write runs once", async () => {
  const { agent, upstream } = await guard(
    gateway,
    { era: LEGACY, sessions: true, tools: { read: {}, write: {} } },
    { tools: { read: {}, write: { effect: "write" } } },
  );
  await agent.call("read");
  const proposal = await agent.propose("write");
  upstream.sessions.clear();
  assertOk(await agent.confirm(proposal));
  assert.equal(upstream.sessions.size, 1);
  assert.equal(upstream.calls("write").length, 1);
});

test("an upstream that refuses every session is not asked for ever", async () => {
  const { agent, upstream } = await guard(gateway, { era: LEGACY, sessions: true, tools: { read: {} } });
  upstream.script.intercept = ({ message }) => message.method === "tools/call" && upstream.sessions.clear();
  assert.equal((await agent.call("read")).isError, true);
  assert.ok(upstream.received("tools/call").length <= 2);
});

test("calls go on after the key's object is evicted", async () => {
  const { agent: key } = await guard(gateway, { era: LEGACY, sessions: true, tools: { read: {} } });
  const agent = key.speaking(LEGACY);
  assertOk(await agent.call("read"));
  await gateway.evict(agent.id);
  assertOk(await agent.call("read"));
});
