// The limits on how often and how much at once a key may call.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent, Reply } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { notesTool, startNotes } from "../support/notes.ts";
import { atOnce, tally, waitOf } from "../support/outcomes.ts";
import { assertOk, assertRefused } from "../support/results.ts";

const notes = await startNotes({
  throttled: { run: (_, { response }) => void response.writeHead(429, { "retry-after": "17" }).end() },
});
const TOOLS = notesTool("echo", "read") + notesTool("throttled", "read");
const gateway = await startGateway({
  policy: `[limits]\nloop_calls = 1000\n[upstreams.notes]\nurl = "${notes.url}"\n${TOOLS}`,
});

/** Makes 100 calls, 50 at a time. */
async function hundredCalls(agent: Agent): Promise<Reply[]> {
  const fifty = () => atOnce(50, () => agent.request("tools/call", { name: "echo", arguments: {} }));
  return [...(await fifty()), ...(await fifty())];
}

for (const evicted of [false, true]) {
  test(`of 200 calls in a minute exactly 120 pass${evicted ? ", with the object evicted half way" : ""}`, async () => {
    const agent = await gateway.mintKey();
    const replies = await hundredCalls(agent);
    if (evicted) await gateway.evict(agent.id);
    replies.push(...(await hundredCalls(agent)));

    assert.deepEqual(tally(replies.flatMap((reply) => reply.result ?? [])), { ok: 120 });
    assert.equal(replies.filter((reply) => reply.status === 429).length, 80);
    assert.equal(notes.ran(agent, "echo").length, 120);
  });
}

test("the window outlasts the move of its rows to the audit", async () => {
  const agent = await gateway.mintKey();
  await hundredCalls(agent);
  await gateway.audit({ key: agent.id }, 100);
  await gateway.evict(agent.id);
  assert.equal((await hundredCalls(agent)).filter((reply) => reply.status === 200).length, 20);
});

test("the upstream's own limit comes back with its wait", async () => {
  const result = await (await gateway.mintKey()).call("throttled");
  assertRefused(result, "upstream_rate_limited");
  assert.equal(waitOf(result), 17);
});

test("a 429 gives the wait under the request's id, and refused calls do not lengthen it", async () => {
  await gateway.pushPolicy(notes.policy(TOOLS, { calls_per_minute: 2 }));
  const agent = await gateway.mintKey();
  const call = () => agent.request("tools/call", { name: "echo", arguments: {} }, { id: "late" });
  await atOnce(2, call);

  const refused = await call();
  const wait = Number(refused.headers.get("retry-after"));
  assert.equal(refused.status, 429);
  assert.ok(wait >= 1 && wait <= 60, `Retry-After: ${wait}`);
  assert.equal(refused.id, "late");
  assert.ok(refused.error.message.includes(String(wait)), refused.error.message);

  await sleep(1100);
  await atOnce(10, call);
  assert.ok(Number((await call()).headers.get("retry-after")) < wait);
  assertOk(await (await gateway.mintKey()).call("echo"));
});

test("a flood of 429s is counted in the audit without a row for each", async () => {
  await gateway.pushPolicy(notes.policy(TOOLS, { calls_per_minute: 1 }));
  const agent = await gateway.mintKey();
  await hundredCalls(agent);
  const rows = await until("99 refusals in the audit", async () => {
    const found = await gateway.list("/admin/audit", { key: agent.id, outcome: "refused" });
    return found.reduce((sum, row) => sum + row.count, 0) === 99 && found;
  });
  assert.ok(rows.length < 10, `${rows.length} rows`);
  assert.ok(rows.every((row) => row.code === "rate_limited"));
});

test("calls beyond those allowed in flight are busy, until the others end", async (t) => {
  await gateway.pushPolicy(notes.policy(TOOLS, { in_flight: 1 }));
  const agent = await gateway.mintKey();
  const hold = notes.hold("echo");
  t.after(hold.release);
  const first = agent.call("echo");
  await hold.reached();
  assertRefused(await agent.call("echo"), "busy");
  hold.release();
  assertOk(await first);
  assertOk(await agent.call("echo"));
});
