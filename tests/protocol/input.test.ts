// An upstream's requests for input are relayed for reads only: on a write they would carry answers nobody previewed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { connectV1, connectV2 } from "../support/clients.ts";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { guard } from "../support/policy.ts";
import { ERAS, type Era, LEGACY, MODERN } from "../support/protocol.ts";
import { dataOf, type ToolResult } from "../support/results.ts";
import { type Handler, jsonResult, textResult } from "../support/upstream.ts";

const gateway = await startGateway();

const CAPABLE = { elicitation: {} };
const QUESTION = {
  method: "elicitation/create",
  params: {
    message: "Which room for ana@example.com?",
    requestedSchema: { type: "object", properties: { room: { type: "integer" } } },
  },
};
const answer = (room: number) => ({ action: "accept" as const, content: { room } });
const UPSTREAM_STATE = "the upstream's own state";

/** Asks for a room in the way of its era, and returns the answer's content. */
const ASKING: Record<Era, Handler> = {
  [MODERN]: (_, { params }) =>
    params.inputResponses && params.requestState === UPSTREAM_STATE
      ? jsonResult(params.inputResponses.room.content)
      : { resultType: "input_required", inputRequests: { room: QUESTION }, requestState: UPSTREAM_STATE },
  [LEGACY]: async (_, exchange) => {
    const { result } = await exchange.ask(QUESTION.method, QUESTION.params);
    return result?.content ? jsonResult(result.content) : { ...textResult("No answer."), isError: true };
  },
};

async function start(era: Era, upstreamEra: Era = era) {
  const tool = { run: ASKING[upstreamEra] };
  const { agent, upstream } = await guard(
    gateway,
    { era: upstreamEra, sessions: true, tools: { read: tool, other: tool, write: tool } },
    { tools: { read: {}, other: {}, write: { effect: "write", tier: "auto" } } },
  );
  return { agent: agent.speaking(era, CAPABLE), upstream };
}

for (const upstreamEra of ERAS) {
  test(`the 1.x client answers a ${upstreamEra} upstream's question, which is screened`, async () => {
    const client = await connectV1((await start(LEGACY, upstreamEra)).agent, CAPABLE);
    const messages: string[] = [];
    client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
      messages.push(params.message);
      return answer(12);
    });
    assert.deepEqual(dataOf((await client.callTool({ name: "read" })) as ToolResult), { room: 12 });
    assert.match(messages.join(), /Which room for \[email#/);
  });

  test(`the 2.x client answers a ${upstreamEra} upstream's question, which is screened`, async () => {
    const client = await connectV2((await start(MODERN, upstreamEra)).agent, { capabilities: CAPABLE });
    const messages: string[] = [];
    client.setRequestHandler("elicitation/create", ({ params }) => {
      messages.push(params.message);
      return answer(12);
    });
    assert.deepEqual(dataOf((await client.callTool({ name: "read" })) as ToolResult), { room: 12 });
    assert.match(messages.join(), /Which room for \[email#/);
  });
}

test("a legacy upstream's question is answered once, in the one call that asked it", async () => {
  const { agent, upstream } = await start(MODERN, LEGACY);
  const { inputRequests, requestState } = await agent.call("read");
  const retry = {
    name: "read",
    arguments: {},
    requestState,
    inputResponses: { [Object.keys(inputRequests)[0]]: answer(12) },
  };
  assert.deepEqual(dataOf(await agent.result("tools/call", retry)), { room: 12 });
  const again = await agent.request("tools/call", retry);
  assert.ok(again.error ?? again.result.isError, again.text);
  assert.equal(upstream.calls().length, 1);
});

test("a legacy client that declared no capability is not asked", async () => {
  const { agent } = await start(LEGACY);
  const reply = await agent
    .speaking(LEGACY)
    .request("tools/call", { name: "read" }, { signal: AbortSignal.timeout(20_000) });
  assert.deepEqual(reply.events, []);
  assert.match(reply.text, /No answer/);
});

for (const era of ERAS) {
  for (const upstreamEra of ERAS) {
    test(`a ${upstreamEra} upstream's question during a write never reaches a ${era} client`, async () => {
      const { agent, upstream } = await start(era, upstreamEra);
      const reply = await agent.request("tools/call", { name: "write" }, { signal: AbortSignal.timeout(20_000) });
      assert.equal(reply.result?.isError, true, reply.text);
      assert.doesNotMatch(reply.text, /input_required|Which room/);
      assert.equal(upstream.calls().length, 1);
    });
  }
}

test("answers sent with a write never reach the upstream", async () => {
  const { agent, upstream } = await start(MODERN);
  await agent.request("tools/call", { name: "write", inputResponses: { room: answer(12) } });
  await agent.request("tools/call", { name: "write", arguments: { n: 2 }, requestState: UPSTREAM_STATE });
  await agent.call("write", { n: 3 });
  for (const { params } of upstream.calls()) {
    assert.deepEqual([params.inputResponses, params.requestState], [undefined, undefined]);
  }
});

test("request state is sealed to its key, tool and arguments, and outlives the key's object", async () => {
  const { agent, upstream } = await start(MODERN);
  const { requestState } = await agent.call("read", { floor: 1 });
  const retry = { name: "read", arguments: { floor: 1 }, inputResponses: { room: answer(12) }, requestState };

  const stranger = (await gateway.mintKey({ tenant: "acme" })).speaking(MODERN, CAPABLE);
  assert.equal((await stranger.request("tools/call", retry)).error?.code, -32602);
  const changes = [
    { name: "other" },
    { arguments: { floor: 2 } },
    { requestState: UPSTREAM_STATE },
    { requestState: requestState.slice(0, -2) },
    { requestState: "" },
  ];
  for (const change of changes) {
    assert.equal(
      (await agent.request("tools/call", { ...retry, ...change })).error?.code,
      -32602,
      JSON.stringify(change),
    );
  }
  assert.equal(upstream.calls().length, 1);

  await gateway.evict(agent.id);
  assert.deepEqual(dataOf(await agent.result("tools/call", retry)), { room: 12 });
});

test("another key cannot answer a question that it was not asked", async () => {
  const { agent } = await start(LEGACY);
  const stranger = (await gateway.mintKey({ tenant: "acme" })).speaking(LEGACY, CAPABLE);
  const onEvent = async ({ id }: Json) => {
    await stranger.send({ id, result: answer(99) });
    assert.equal((await agent.send({ id, result: answer(12) })).status, 202);
  };
  assert.deepEqual(dataOf(await agent.call("read", {}, { onEvent })), { room: 12 });
});

test("questions open at once each get their own answer", async () => {
  const { agent } = await start(LEGACY);
  const rooms = [1, 2, 3];
  const asked = rooms.map(() => Promise.withResolvers<void>());
  const results = rooms.map((room, index) => {
    const onEvent = async ({ id }: Json) => {
      asked[index].resolve();
      await Promise.all(asked.map(({ promise }) => promise));
      await agent.send({ id, result: answer(room) });
    };
    return agent.call("read", {}, { onEvent });
  });
  assert.deepEqual(
    (await Promise.all(results)).map(dataOf),
    rooms.map((room) => ({ room })),
  );
});
