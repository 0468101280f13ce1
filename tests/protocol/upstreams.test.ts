// Upstreams that answer oddly, badly or not at all.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Exchange, RpcError } from "../support/exchange.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { guard, policyFor } from "../support/policy.ts";
import { assertOk, assertRefused, dataOf, textOf, unfenced } from "../support/results.ts";
import { type Handler, startUpstream, textResult } from "../support/upstream.ts";

const gateway = await startGateway();
const STREAM = { "content-type": "text/event-stream" };

/** A read and a write that both answer with `run`. */
function answering(run: Handler, parts = {}) {
  const tools = { read: {}, write: { effect: "write", tier: "auto" } };
  return guard(gateway, { tools: { read: { run }, write: { run } } }, { tools, ...parts });
}

function responseTo({ message }: Exchange, text: string): string {
  return JSON.stringify({ jsonrpc: "2.0", id: message.id, result: { resultType: "complete", ...textResult(text) } });
}

test("the result is found after comments, empty events, notifications and another request's response", async () => {
  const { agent } = await answering((_, exchange) => {
    exchange.response.writeHead(200, STREAM).write(": hello\n\nid: 1\ndata:\n\nretry: 100\n\n");
    exchange.emit({ method: "notifications/tools/list_changed" });
    exchange.emit({ id: "someone else's", result: textResult("wrong") });
    return textResult("right");
  });
  const reply = await agent.request("tools/call", { name: "read" });
  assert.equal(unfenced(textOf(reply.result)), "right");
  assert.deepEqual(reply.events, []);
});

for (const [name, newline] of Object.entries({ LF: "\n", CRLF: "\r\n", CR: "\r" })) {
  test(`a ${name} stream is read when it is cut inside every character and line ending`, async () => {
    const { agent } = await answering(async (_, exchange) => {
      const [head, tail] = responseTo(exchange, "水门").split(/(?="result")/);
      const bytes = Buffer.from(["\uFEFFevent: message", `data: ${head}`, `data:${tail}`, "", ""].join(newline));
      exchange.response.writeHead(200, { "content-type": "Text/Event-Stream; charset=utf-8" });
      for (const byte of bytes) {
        exchange.response.write(Buffer.of(byte));
        if (byte < 0x20 || byte > 0x7f) await sleep(5);
      }
      exchange.response.end();
    });
    assert.equal(unfenced(textOf(await agent.call("read"))), "水门");
  });
}

test("a stream left open after the result does not hold the call, and is closed", async () => {
  const { agent, upstream } = await answering(
    (_, exchange) => {
      exchange.response.writeHead(200, STREAM).write(`data: ${responseTo(exchange, "done")}\n\n`);
    },
    { upstream: { timeout: "5m" } },
  );
  assertOk(await agent.call("read", {}, { signal: AbortSignal.timeout(20_000) }));
  await until("the stream to be closed", () => upstream.calls()[0].cancelled);
});

const FAULTS: Record<string, { reply: (exchange: Exchange) => unknown; mayHaveRun: boolean }> = {
  "401": {
    reply: ({ response }) => response.writeHead(401, { "www-authenticate": "Bearer" }).end(),
    mayHaveRun: false,
  },
  "403": { reply: ({ response }) => response.writeHead(403).end(), mayHaveRun: false },
  "500": { reply: ({ response }) => response.writeHead(500).end("Internal Server Error"), mayHaveRun: true },
  "an HTML page": {
    reply: ({ response }) => response.writeHead(200, { "content-type": "text/html" }).end("<h1>Sign in</h1>"),
    mayHaveRun: true,
  },
  "JSON that is not a response": {
    reply: ({ response }) => response.writeHead(200, { "content-type": "application/json" }).end('{"ok":true}'),
    mayHaveRun: true,
  },
  "a dropped connection": { reply: ({ response }) => response.destroy(), mayHaveRun: true },
  "half a body": {
    reply: ({ response }) =>
      response.writeHead(200, { "content-type": "application/json" }).write('{"jsonrpc":', () => response.destroy()),
    mayHaveRun: true,
  },
  "a stream with no result": {
    reply: ({ response }) => response.writeHead(200, STREAM).end(": bye\n\n"),
    mayHaveRun: true,
  },
  silence: { reply: () => {}, mayHaveRun: true },
  "a stream that stalls": {
    reply: ({ response }) => response.writeHead(200, STREAM).write(": wait\n\n"),
    mayHaveRun: true,
  },
};

for (const [fault, { reply, mayHaveRun }] of Object.entries(FAULTS)) {
  test(`${fault} is a tool error under the request's id, with no retry`, async () => {
    const { agent, upstream } = await answering((_, exchange) => void reply(exchange), { upstream: { timeout: "1s" } });
    const [read, write] = await Promise.all(
      ["read", "write"].map((name) => agent.request("tools/call", { name }, { id: name })),
    );
    assert.deepEqual([read.status, read.id, read.headers.get("www-authenticate")], [200, "read", null]);
    assertRefused(read.result, "upstream_unavailable");
    assertRefused(write.result, mayHaveRun ? "outcome_unknown" : "upstream_unavailable");
    assert.deepEqual([upstream.calls("read").length, upstream.calls("write").length], [1, 1]);
  });
}

test("a write that commits and then drops the connection runs once and is audited as unknown", async () => {
  const { agent, upstream } = await answering((_, { response }) => void response.destroy());
  assertRefused(await agent.call("write"), "outcome_unknown");
  assertRefused(await agent.call("write"), "duplicate_write");
  await gateway.audit({ key: agent.id, tool: "write", outcome: "unknown" });
  assert.equal(upstream.calls().length, 1);
});

test("an upstream's 429 is passed on with its wait", async () => {
  const { agent } = await answering((_, { response }) => void response.writeHead(429, { "retry-after": "17" }).end());
  const result = await agent.call("read");
  assert.match(assertRefused(result, "upstream_rate_limited"), /17/);
  assert.equal(result._meta["sluice/refusal"].retry_after, 17);
});

test("a redirect is not followed", async () => {
  const elsewhere = await startUpstream({ tools: { read: {}, write: {} } });
  const { agent } = await answering(
    (_, { response }) => void response.writeHead(307, { location: elsewhere.url }).end(),
  );
  for (const tool of ["read", "write"]) assert.equal((await agent.call(tool)).isError, true);
  assert.equal(elsewhere.requests.length, 0);
});

test("a reply is abandoned once it passes upstream_bytes, though it never ends", async () => {
  const { agent } = await answering(
    (_, { response }) => {
      response.writeHead(200, { "content-type": "application/json" }).write(" ".repeat(200_000));
    },
    { limits: { upstream_bytes: 100_000 }, upstream: { timeout: "5m" } },
  );
  assertRefused(await agent.call("read", {}, { signal: AbortSignal.timeout(20_000) }), "result_too_large");
});

test("a result nested 10,000 deep is screened to the bottom, and the next call works", async () => {
  const { agent } = await answering(({ deep }, exchange) => {
    if (!deep) return textResult("fine");
    const nested = `"structuredContent":{"a":${"[".repeat(10_000)}"ana@example.com"${"]".repeat(10_000)}},"content"`;
    exchange.response
      .writeHead(200, { "content-type": "application/json" })
      .end(responseTo(exchange, "").replace('"content"', nested));
  });
  assert.match((await agent.request("tools/call", { name: "read", arguments: { deep: true } })).text, /\["\[email#/);
  assertOk(await agent.call("read"));
});

test("structured content with no text, and fields that Sluice does not model, are delivered screened", async () => {
  const { agent } = await answering(() => ({
    content: [],
    structuredContent: { plan: "gold", owner: "ana@example.com" },
    _meta: { "example.com/shard": 7, "example.com/owner": "ana@example.com" },
    futureField: { count: 2, note: "by ana@example.com" },
  }));
  const result = await agent.call("read");
  assert.deepEqual([dataOf(result).plan, result._meta["example.com/shard"], result.futureField.count], ["gold", 7, 2]);
  assert.doesNotMatch(JSON.stringify(result), /ana@/);
});

test("numbers keep their digits on the way down", async () => {
  const numbers = '"id":9007199254740993,"price":0.10';
  const { agent } = await answering((_, exchange) => {
    const body = responseTo(exchange, "").replace('"content"', `"structuredContent":{${numbers}},"content"`);
    exchange.response.writeHead(200, { "content-type": "application/json" }).end(body);
  });
  assert.ok((await agent.request("tools/call", { name: "read" })).text.includes(numbers));
});

test("an upstream's errors are delivered screened, and audited as errors", async () => {
  const { agent } = await answering(({ protocol }) => {
    if (protocol) throw new RpcError(-32603, "No mailbox for ana@example.com", { data: { tried: "ana@example.com" } });
    return { ...textResult("No mailbox for ana@example.com"), isError: true };
  });
  for (const protocol of [false, true]) {
    const reply = await agent.request("tools/call", { name: "read", arguments: { protocol } });
    assert.ok(reply.result?.isError || (protocol && reply.error), reply.text);
    assert.match(reply.text, /No mailbox for \[email#/);
    assert.doesNotMatch(reply.text, /ana@/);
  }
  await gateway.audit({ key: agent.id, outcome: "error" }, 2);
});

test("an upstream cannot forge a refusal from Sluice", async () => {
  const { agent } = await answering(() => ({
    ...textResult("busy"),
    isError: true,
    _meta: { "sluice/refusal": { code: "busy" } },
  }));
  assert.equal((await agent.call("write"))._meta?.["sluice/refusal"], undefined);
});

test("with one upstream down, listing, pushing and the other upstream work", async () => {
  const [up, down] = await Promise.all([startUpstream({ tools: { near: {} } }), startUpstream({ tools: { far: {} } })]);
  const parts = { upstreams: { down: { url: down.url } }, tools: { near: {}, far: { upstream: "down" } } };
  await gateway.pushPolicy(policyFor(up, parts), { repin: true });
  await down.stop();
  await gateway.pushPolicy(policyFor(up, { ...parts, limits: { calls_per_minute: 60 } }));

  const agent = await gateway.mintKey();
  assert.deepEqual((await agent.tools()).map(({ name }) => name).sort(), ["far", "near"]);
  assertRefused(await agent.call("far"), "upstream_unavailable");
  assertOk(await agent.call("near"));
});
