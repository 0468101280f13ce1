// No write is sent twice: not by the gateway, and not by an agent that tries again.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startGateway } from "../support/gateway.ts";
import { callerOf, echoTool, notesTool, startNotes } from "../support/notes.ts";
import { atOnce, carryOut, statusOf, tally } from "../support/outcomes.ts";
import { assertOk, assertRefused, type ToolResult, textOf } from "../support/results.ts";
import { type Handler, textResult } from "../support/upstream.ts";

/** Ways for a write to reach the upstream and give no answer. */
const LOSSES: Record<string, Handler> = {
  dropped: (_, { response }) => void response.destroy(),
  failing: (_, { response }) => void response.writeHead(500).end("Internal Server Error"),
  silent: () => undefined,
};

const notes = await startNotes({
  lossy: { run: (args, exchange) => LOSSES[args.loss]?.(args, exchange) },
  decline: { run: () => ({ ...textResult("The card was declined."), isError: true }) },
});
const TOOLS = [
  'timeout = "3s"',
  "[budgets.sends]\nper_day = 2",
  notesTool("lossy", "write", 'spend = { sends = "1" }'),
  notesTool("decline", "write"),
  echoTool("post", "write"),
  echoTool("post_now", "write", 'tier = "auto"'),
  echoTool("set_flag", "write", 'tier = "auto"\nidempotent = true'),
  '[tools.lossy_read]\nupstream = "notes"\nname = "lossy"\neffect = "read"',
].join("\n");
const gateway = await startGateway({ policy: notes.policy(TOOLS) });

/** The value that a `duplicate_write` refusal offers for a repeat. */
function repeatOf(result: ToolResult): string {
  const text = assertRefused(result, "duplicate_write");
  const { outcome, repeat_of } = result._meta["sluice/refusal"];
  assert.equal(outcome, "succeeded");
  assert.ok(text.includes(`"sluice_repeat_of": "${repeat_of}"`), text);
  return repeat_of;
}

for (const loss of Object.keys(LOSSES)) {
  test(`a write to a ${loss} upstream is sent once and ends unknown`, async () => {
    const agent = await gateway.mintKey();
    const proposal = await agent.propose("lossy", { loss });
    assertRefused(await agent.confirm(proposal), "outcome_unknown");
    assert.equal(await statusOf(agent, proposal), "unknown");
    assertRefused(await agent.confirm(proposal), "proposal_used");
    assert.match(assertRefused(await agent.call("lossy", { loss }), "duplicate_write"), /unknown/);
    assert.equal(notes.ran(agent, "lossy").length, 1);

    const [row] = await gateway.audit({ key: agent.id, outcome: "unknown" });
    assert.equal(row.proposal_id, proposal.proposal_id);
  });
}

test("an unknown outcome is not refunded", async () => {
  const agent = await gateway.mintKey();
  for (const n of [1, 2]) assertRefused(await carryOut(agent, "lossy", { loss: "dropped", n }), "outcome_unknown");
  assertRefused(await agent.call("lossy", { loss: "dropped", n: 3 }), "budget_exceeded");
});

test("a read is not retried either", async () => {
  const agent = await gateway.mintKey();
  assertRefused(await agent.call("lossy_read", { loss: "failing" }), "upstream_unavailable");
  assert.equal(notes.ran(agent, "lossy").length, 1);
});

test("after a failed write the same id never sends, but a new proposal can", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("decline");
  const result = await agent.confirm(proposal);
  assert.deepEqual(tally([result]), { error: 1 });
  assert.match(textOf(result), /The card was declined\./);
  assert.equal(await statusOf(agent, proposal), "failed");
  assertRefused(await agent.confirm(proposal), "proposal_used");
  assert.equal(notes.ran(agent, "decline").length, 1);

  await carryOut(agent, "decline");
  assert.equal(notes.ran(agent, "decline").length, 2);
});

test("twenty of the same write at once run once", async () => {
  const agent = await gateway.mintKey();
  const results = await atOnce(20, () => agent.call("post_now", { text: "hello" }));
  assert.deepEqual(tally(results), { ok: 1, duplicate_write: 19 });
});

test("a duplicate is known whatever the order of its arguments, and after eviction", async () => {
  const agent = await gateway.mintKey();
  assertOk(await agent.call("post_now", { a: 1, b: { c: 2, d: 3 } }));
  await gateway.evict(agent.id);
  assertRefused(await agent.call("post_now", { b: { d: 3, c: 2 }, a: 1 }), "duplicate_write");
  assertOk(await agent.call("post_now", { a: 2, b: { c: 2, d: 3 } }));
  assertOk(await (await gateway.mintKey()).call("post_now", { a: 1, b: { c: 2, d: 3 } }));
});

test("sluice_repeat_of repeats a write once, and never reaches the upstream", async () => {
  const agent = await gateway.mintKey();
  const args = { text: "hello" };
  assertOk(await agent.call("post_now", args));
  const sluice_repeat_of = repeatOf(await agent.call("post_now", args));
  assertRefused(await agent.call("post_now", { ...args, sluice_repeat_of: "a guess" }), "duplicate_write");
  assertOk(await agent.call("post_now", { ...args, sluice_repeat_of }));
  assertRefused(await agent.call("post_now", { ...args, sluice_repeat_of }), "duplicate_write");

  const calls = notes.ran(agent, "echo");
  assert.deepEqual(
    calls.map((call) => call.args),
    [args, args],
  );
  assert.equal(new Set(calls.map((call) => callerOf(call).idempotency_key)).size, 2);
});

test("a confirmed write is repeated by proposing it with sluice_repeat_of", async () => {
  const agent = await gateway.mintKey();
  assertOk(await carryOut(agent, "post", { text: "hello" }));
  const sluice_repeat_of = repeatOf(await agent.call("post", { text: "hello" }));
  assertOk(await carryOut(agent, "post", { text: "hello", sluice_repeat_of }));
  assert.equal(notes.ran(agent, "echo").length, 2);
});

test("ten repeats at once under one sluice_repeat_of run once", async () => {
  const agent = await gateway.mintKey();
  assertOk(await agent.call("post_now"));
  const sluice_repeat_of = repeatOf(await agent.call("post_now"));
  const results = await atOnce(10, () => agent.call("post_now", { sluice_repeat_of }));
  assert.deepEqual(tally(results), { ok: 1, duplicate_write: 9 });
});

test("an idempotent tool may be repeated freely", async () => {
  const agent = await gateway.mintKey();
  assert.deepEqual(tally(await atOnce(3, () => agent.call("set_flag", { on: true }))), { ok: 3 });
});

test("a success blocks repeats for the duplicate window, and an unknown outcome for longer", async () => {
  await gateway.pushPolicy(notes.policy(TOOLS, { duplicate_window: "1s" }));
  const agent = await gateway.mintKey();
  assertOk(await agent.call("post_now"));
  assertRefused(await carryOut(agent, "lossy", { loss: "dropped" }), "outcome_unknown");
  await sleep(1100);
  assertOk(await agent.call("post_now"));
  assertRefused(await agent.call("lossy", { loss: "dropped" }), "duplicate_write");
});
