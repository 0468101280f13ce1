// The isolate's memory under long and under heavy use. `make soak` runs this.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort, type Json } from "../support/http.ts";
import { atOnce, carryOut, tally } from "../support/outcomes.ts";
import { policyFor } from "../support/policy.ts";
import { assertOk, type ToolResult } from "../support/results.ts";
import { jsonResult, startUpstream, textResult } from "../support/upstream.ts";
import { attachMeter } from "./inspector.ts";

const MB = 2 ** 20;
const [CALLS, ROUNDS, PARALLEL] = [200_000, 10, 30];
const BODY = "Ten megabytes of plain words, sent as one value. ".repeat(220_000).slice(0, 10 * MB - 1000);
const mb = (bytes: number) => (bytes / MB).toFixed(1);

/** A fresh isolate, in front of an upstream that keeps nothing. */
async function start() {
  const answer = ({ name }: Json) => {
    upstream.requests.length = 0;
    return name === "download" ? textResult(BODY) : jsonResult({ id: 7, email: "ana@example.com" });
  };
  const tools = {
    read: {},
    download: { truncate: true },
    post: { effect: "write", tier: "auto" },
    send: { effect: "write" },
  };
  const listed = Object.fromEntries(Object.keys(tools).map((name) => [name, {}]));
  const upstream = await startUpstream({ tools: listed, methods: { "tools/call": answer } });
  const wide = { calls_per_minute: CALLS, loop_calls: CALLS, open_proposals: PARALLEL };
  const limits = { ...wide, body_bytes: 10 * MB, upstream_bytes: 11 * MB };
  const policy = policyFor(upstream, { tools, limits, upstream: { timeout: "5m" } });
  const gateway = await startGateway({ policy, inspectorPort: await freePort() });
  return { gateway, agents: await atOnce(3, () => gateway.mintKey()), meter: await attachMeter(gateway) };
}

/** Local workerd has no memory limit to make it collect garbage, so each sample collects it first. */
async function assertPeak(t: TestContext, call: (agent: Agent, n: number) => Promise<ToolResult>) {
  const { agents, meter } = await start();
  let [running, live, uncollected] = [true, 0, 0];
  const load = atOnce(PARALLEL, (n) => call(agents[n % agents.length] as Agent, n));
  const sample = async () => {
    while (running) {
      uncollected = Math.max(uncollected, await meter.javascript());
      await meter.collectGarbage();
      live = Math.max(live, await meter.javascript());
      await sleep(50);
    }
  };
  const [results] = await Promise.all([load.finally(() => (running = false)), sample()]);
  const wasm = await meter.wasm();
  t.diagnostic(`peak MB: ${mb(wasm)} Wasm + ${mb(live)} JavaScript (${mb(uncollected)} with garbage)`);
  assert.deepEqual(tally(results), { ok: PARALLEL });
  assert.ok(wasm + live < 128 * MB, `${mb(wasm + live)} MB`);
}

test("30 parallel reads with 10 MB of arguments stay under 128 MB", (t) =>
  assertPeak(t, (agent, n) => agent.call("read", { n, text: BODY })));

test("30 parallel reads with 10 MB results stay under 128 MB", (t) => assertPeak(t, (agent) => agent.call("download")));

test("30 parallel 10 MB proposals and their confirmations stay under 128 MB", (t) =>
  assertPeak(t, (agent, n) => carryOut(agent, "send", { n, text: BODY })));

test("memory is flat over 200,000 calls", async (t) => {
  const { gateway, agents, meter } = await start();
  const totals: number[] = [];
  let calls = 0;
  for (let round = 1; round <= ROUNDS; round++) {
    await atOnce(PARALLEL, async (worker) => {
      const agent = agents[worker % agents.length] as Agent;
      while (calls < (round * CALLS) / ROUNDS) {
        const n = calls++;
        if (n % 100 === 0) calls++;
        assertOk(await (n % 100 ? agent.call(n % 20 ? "read" : "post", { n }) : carryOut(agent, "send", { n })));
      }
    });
    gateway.logs.length = 0;
    await meter.collectGarbage();
    totals.push((await meter.wasm()) + (await meter.javascript()));
  }
  t.diagnostic(`MB after each ${CALLS / ROUNDS} calls: ${totals.map(mb).join(", ")}`);
  // The first rounds fill the windows and the compiler's caches. A leak of 20 bytes a call would show after them.
  const growth = (totals.at(-1) ?? 0) - Math.max(...totals.slice(0, 3));
  assert.ok(growth < 2.5 * MB, `it grew by ${mb(growth)} MB`);
});
