// Progress and log messages pass as they come, screened. Cancelling stops a read and never a write.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { guard } from "../support/policy.ts";
import { ERAS, type Era, LEGACY, META, MODERN } from "../support/protocol.ts";
import { assertOk } from "../support/results.ts";
import { type Handler, textResult } from "../support/upstream.ts";

const gateway = await startGateway();

/** A read and a write that report progress and log, then wait to be released. */
async function start(era: Era, upstreamEra: Era) {
  const { promise, resolve: release } = Promise.withResolvers<void>();
  const run: Handler = async (_, exchange) => {
    exchange.progress(1, { total: 2, message: "Writing to ana@example.com" });
    exchange.log({ to: "ana@example.com" });
    await promise;
    return textResult("Done.");
  };
  const { agent, upstream } = await guard(
    gateway,
    { era: upstreamEra, sessions: true, tools: { read: { run }, write: { run } } },
    { upstream: { timeout: "5m" }, tools: { read: {}, write: { effect: "write", tier: "auto" } } },
  );
  return { agent: agent.speaking(era), upstream, release };
}

/** Starts a call, and returns how its era cancels it: by hanging up, or with a notification. */
function cancellable(agent: Agent, name: string, _meta = {}): () => unknown {
  if (agent.era === MODERN) return agent.abandon("tools/call", { name, _meta });
  agent.request("tools/call", { name, _meta }, { id: "slow" }).catch(() => {});
  return () => agent.send({ method: "notifications/cancelled", params: { requestId: "slow" } });
}

for (const era of ERAS) {
  for (const upstreamEra of ERAS) {
    const pair = `${era} client, ${upstreamEra} upstream`;

    test(`${pair}: progress and logs arrive screened while the tool still runs`, async () => {
      const { agent, release } = await start(era, upstreamEra);
      if (era === LEGACY) await agent.result("logging/setLevel", { level: "info" });
      const _meta = { progressToken: "mine", ...(era === MODERN && { [META.logLevel]: "info" }) };
      const reply = await agent.request(
        "tools/call",
        { name: "read", _meta },
        {
          onEvent: ({ method }) => method === "notifications/message" && release(),
          signal: AbortSignal.timeout(20_000),
        },
      );
      const [progress, log] = reply.events.map(({ params }) => params);
      assert.deepEqual([progress.progressToken, progress.progress, progress.total], ["mine", 1, 2]);
      assert.match(progress.message, /Writing to \[email#/);
      assert.match(log.data.to, /\[email#/);
      assert.doesNotMatch(reply.text, /ana@/);
      assertOk(reply.result);
    });

    test(`${pair}: cancelling stops a read, which is still audited`, async () => {
      const { agent, upstream } = await start(era, upstreamEra);
      for (const [index, _meta] of [{}, { progressToken: 1 }].entries()) {
        const cancel = cancellable(agent, "read", _meta);
        const call = await until("the read to start", () => upstream.calls()[index]);
        await cancel();
        await until("the upstream to see it cancelled", () => call.cancelled);
      }
      await gateway.audit({ key: agent.id, tool: "read" }, 2);
    });

    test(`${pair}: cancelling does not stop a write, whose outcome is recorded`, async () => {
      const { agent, upstream, release } = await start(era, upstreamEra);
      const cancel = cancellable(agent, "write", { progressToken: 1 });
      await until("the write to start", () => upstream.calls()[0]);
      await cancel();
      await agent.tools();
      release();
      await gateway.audit({ key: agent.id, tool: "write", outcome: "ok" });
      assert.equal(upstream.received("notifications/cancelled").length, 0);
      assert.equal(upstream.calls().length, 1);
    });
  }
}

test("a modern client gets no log below the level that it asked for, and none if it did not ask", async () => {
  const { agent, release } = await start(MODERN, LEGACY);
  release();
  for (const _meta of [{}, { [META.logLevel]: "error" }]) {
    const reply = await agent.request("tools/call", { name: "read", _meta });
    assert.deepEqual(reply.events, []);
    assertOk(reply.result);
  }
});

test("a client that accepts only JSON gets the result alone", async () => {
  const { agent, release } = await start(LEGACY, LEGACY);
  release();
  const params = { name: "read", _meta: { progressToken: 1 } };
  const reply = await agent.request("tools/call", params, { headers: { accept: "application/json" } });
  assert.match(reply.headers.get("content-type") ?? "", /^application\/json/);
  assertOk(reply.result);
});

test("a cancellation reaches no other client's call with the same id, of this key or another", async () => {
  const { agent, upstream, release } = await start(LEGACY, LEGACY);
  const call = agent.call("read", {}, { id: "slow" });
  await until("the read to start", () => upstream.calls()[0]);
  for (const key of [agent, await gateway.mintKey()]) {
    await key.speaking(LEGACY).send({ method: "notifications/cancelled", params: { requestId: "slow" } });
  }
  release();
  assertOk(await call);
});
