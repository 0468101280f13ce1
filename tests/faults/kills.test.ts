// `kill -9` under load, held against the upstream's own log. SOAK=1 makes it long.

import assert from "node:assert/strict";
import { randomBytes, randomInt } from "node:crypto";
import { before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, type Reply } from "../support/agent.ts";
import { type Json, until } from "../support/http.ts";
import { callerOf } from "../support/notes.ts";
import { atOnce } from "../support/outcomes.ts";
import { policyFor } from "../support/policy.ts";
import { refusalCode } from "../support/results.ts";
import { startUpstream, textResult } from "../support/upstream.ts";
import { startServer } from "./server.ts";

const { kills, writesPerLife, perMinute, perDay } = process.env.SOAK
  ? { kills: 110, writesPerLife: 100, perMinute: 600, perDay: 500 }
  : { kills: 3, writesPerLife: 30, perMinute: 80, perDay: 10 };
const [KEYS, LOOP_CALLS, LOOP_MS] = [8, 3, 10_000];

/** A write as the upstream logged it. */
interface Write {
  key: string;
  tool: string;
  job: number;
  amount: number;
  requestId: string;
  at: number;
}

const writes: Write[] = [];
/** The calls that got an answer, each under the trace id that it was sent with. */
const answers: { key: string; traceId: string; job: number; sends: boolean; code?: string }[] = [];
const rows = new Map<string, Json[]>();
let onWrite = () => {};
let jobs = 0;

const run = async ({ job, amount }: Json, exchange: Json) => {
  const { key_id: key, request_id: requestId } = callerOf(exchange);
  writes.push({ key, tool: exchange.params.name, job, amount, requestId, at: Date.now() });
  onWrite();
  await sleep(randomInt(20));
  return textResult("done");
};
const upstream = await startUpstream({ tools: { post: { run }, send: { run }, pay: { run }, rare: { run } } });
const server = await startServer();
const direct = { effect: "write", tier: "auto" };
const policy = policyFor(upstream, {
  limits: { calls_per_minute: perMinute, loop_calls: 10_000, loop_window: `${LOOP_MS}ms`, duplicate_window: "12h" },
  budgets: { money: { per_day: perDay } },
  tools: {
    post: direct,
    send: { effect: "write", tier: "confirm" },
    pay: { ...direct, spend: { money: "args.amount" } },
    rare: { ...direct, loop_calls: LOOP_CALLS },
  },
});
await server.admin("PUT", "/admin/policy", policy);
const mint = () => server.admin("POST", "/admin/keys", '{"name": "agent", "scopes": []}');
const agents = await atOnce(KEYS, async () => new Agent(`${server.url}/mcp`, await mint()));

before(async () => {
  const stop = new AbortController();
  let up = Promise.resolve();
  // The first key works hardest, so that it meets the rate limit.
  const workers = [...agents, ...Array(8).fill(agents[0])].map(async (agent) => {
    while (!stop.signal.aborted) await work(agent, () => up);
  });
  try {
    for (let life = 0; life < kills; life++) {
      const goal = writes.length + writesPerLife;
      await new Promise<void>((resolve) => (onWrite = () => writes.length >= goal && resolve()));
      // Half of the kills come while the upstream holds a write, and the rest at any instant.
      if (life % 2) await sleep(randomInt(300));
      up = server.crash();
      await up;
    }
  } finally {
    stop.abort();
  }
  await Promise.all(workers);
  for (const { id } of agents) rows.set(id, await settledRows(id));
});

test("no write ran twice, though agents retried every call that they lost", (t) => {
  const unknown = [...rows.values()].flat().filter((row) => row.outcome === "unknown").length;
  const retried = answers.filter(({ code }) => code === "duplicate_write" || code === "proposal_used").length;
  const total = [...rows.values()].flat().length;
  t.diagnostic(
    `${kills} kills, ${writes.length} writes, ${total} rows, ${unknown} unknown, ${retried} repeats refused`,
  );
  assert.ok(unknown > 0 && retried > 0, "no kill caught a write in flight");
  const twice = [...Map.groupBy(writes, ({ job }) => job).values()].filter((same) => same.length > 1);
  assert.deepEqual(twice, []);
});

test("every write that ran has one row, and every answer has one that agrees with it", () => {
  const all = [...rows.values()].flat();
  const byRequest = Map.groupBy(all, (row) => row.request_id);
  for (const write of writes) {
    const outcomes = byRequest.get(write.requestId)?.map((row) => row.outcome);
    assert.match(`${outcomes}`, /^(ok|unknown)$/, JSON.stringify(write));
  }
  const byTrace = Map.groupBy(all, (row) => row.trace_id);
  const ran = new Set(writes.map(({ job }) => job));
  for (const answer of answers.filter(({ code }) => code !== "rate_limited")) {
    const codes = byTrace.get(answer.traceId)?.map((row) => row.code ?? undefined);
    assert.deepEqual(codes, [answer.code], JSON.stringify(answer));
    assert.ok(answer.code || !answer.sends || ran.has(answer.job), "a write that never ran was reported done");
  }
});

test("no budget or window was exceeded, though each was met", () => {
  for (const code of ["budget_exceeded", "rate_limited", "loop_detected"]) {
    assert.ok(
      answers.some((answer) => answer.code === code),
      `no call was refused with ${code}`,
    );
  }
  const arrivals = new Map(writes.map(({ requestId, at }) => [requestId, at]));
  for (const [key, own] of rows) {
    const payments = writes.filter((write) => write.key === key && write.tool === "pay");
    assert.ok(payments.reduce((sum, { amount }) => sum + amount, 0) <= perDay);
    // A call was admitted at some instant between its arrival and its end, or its reaching the upstream.
    const admitted = own.filter((row) => row.policy_version && row.code !== "rate_limited");
    const calls = admitted.map((row) => {
      const from = Date.parse(row.at);
      const end = row.outcome === "unknown" ? Number.POSITIVE_INFINITY : from + row.duration_ms;
      return { row, from, to: arrivals.get(row.request_id) ?? end };
    });
    const rare = calls.filter(({ row }) => row.tool === "rare" && arrivals.has(row.request_id));
    assert.ok(busiest(calls, 60_000) <= perMinute, `${busiest(calls, 60_000)} calls in a minute`);
    assert.ok(busiest(rare, LOOP_MS) <= LOOP_CALLS, `${busiest(rare, LOOP_MS)} calls in a loop window`);
  }
});

test("every chain verifies", async () => {
  for (const [key, own] of rows) {
    const { ok, rows: count } = await server.admin("GET", `/admin/audit/verify?key=${key}`);
    assert.deepEqual({ ok, count }, { ok: true, count: own.length });
  }
});

/** One job, as an agent does it: when a call is lost it asks again, and then starts over. */
async function work(agent: Agent, up: () => Promise<void>): Promise<void> {
  const args = { job: ++jobs, amount: randomInt(1, 5) };
  const tool = ["post", "post", "post", "send", "send", "pay", "pay", "rare"][randomInt(8)] ?? "";
  const call = async (name: string, input: Json): Promise<Reply> => {
    for (let attempt = 0; attempt < 50; attempt++) {
      const traceId = randomBytes(16).toString("hex");
      const headers = { traceparent: `00-${traceId}-0123456789abcdef-01` };
      const reply = await agent.request("tools/call", { name, arguments: input }, { headers }).catch(() => {});
      if (reply?.result || reply?.status === 429) {
        const code = reply.result ? refusalCode(reply.result) : "rate_limited";
        answers.push({ key: agent.id, traceId, job: args.job, sends: name !== "send", code });
        if (reply.status === 429) await sleep(500);
        return reply;
      }
      await sleep(50).then(up);
    }
    throw new Error(`${name} got no answer`);
  };
  const proposal_id = (await call(tool, args)).result?.structuredContent?.proposal_id;
  if (proposal_id && (await call("confirm_change", { proposal_id })).result?.isError) {
    const again = (await call(tool, args)).result?.structuredContent?.proposal_id;
    if (again) await call("confirm_change", { proposal_id: again });
  }
  await sleep(randomInt(50));
}

/** A key's rows, once an operator's change, made after all of its calls, has reached the database. */
async function settledRows(key: string): Promise<Json[]> {
  await server.admin("POST", `/admin/keys/${key}/revoke`);
  const page = (query: string) => server.admin("GET", `/admin/audit?key=${key}&${query}`);
  await until("the last row", async () => (await page("tool=key.revoke")).items.length, 60_000);
  // This also seals the row that calls over the rate limit are sharing.
  await server.admin("GET", `/admin/audit/verify?key=${key}`);
  const all: Json[] = [];
  for (let query: string | null = ""; query !== null; ) {
    const { items, next_cursor: cursor }: Json = await page(query);
    all.push(...items);
    query = cursor && `cursor=${encodeURIComponent(cursor)}`;
  }
  return all;
}

/** The most calls that were certainly admitted within one window. */
function busiest(calls: { from: number; to: number }[], windowMs: number): number {
  const after = (start: number) => calls.filter(({ from, to }) => from >= start && to < start + windowMs).length;
  return Math.max(0, ...calls.map(({ from }) => after(from)));
}
