// Budgets are counted from the arguments: checked at the proposal, and charged at the sending.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent } from "../support/agent.ts";
import { eventOf, startAlerts } from "../support/alerts.ts";
import { startGateway } from "../support/gateway.ts";
import { echoTool, startNotes } from "../support/notes.ts";
import { decide } from "../support/operators.ts";
import { atOnce, carryOut, tally, waitOf } from "../support/outcomes.ts";
import { assertOk, assertRefused } from "../support/results.ts";

const SPEND = 'spend = { recipients = "args.count" }';

const notes = await startNotes();
const { receiver, vars, table } = await startAlerts();
const gateway = await startGateway({
  vars,
  policy: notes.policy(
    table() +
      "[budgets.recipients]\nper_call = 50\nper_day = 200\n[budgets.credits]\nper_day = 1\n" +
      echoTool("send", "write", SPEND) +
      echoTool("look_up", "read", SPEND) +
      echoTool("send_auto", "write", `tier = "auto"\n${SPEND}`) +
      echoTool("send_notify", "write", `tier = "notify"\n${SPEND}`) +
      echoTool("send_approve", "write", `tier = "approve"\n${SPEND}`) +
      echoTool("pay", "write", 'tier = "auto"\nspend = { recipients = "50", credits = "args.credits" }'),
  ),
});

/** A key with 20 of its 200 recipients left. */
async function nearlySpent(): Promise<Agent> {
  const agent = await gateway.mintKey();
  assert.deepEqual(tally(await atOnce(4, (n) => agent.call("send_auto", { count: 45, n }))), { ok: 4 });
  return agent;
}

test("one call may spend up to its own limit", async () => {
  const agent = await gateway.mintKey();
  assert.deepEqual((await agent.propose("send", { count: 50 })).spend, { recipients: 50 });
  const text = assertRefused(await agent.call("send", { count: 51 }), "budget_exceeded");
  assert.match(text, /recipients/);
  assert.match(text, /\b50\b/);
});

test("ten confirmations of 45 recipients at once send four", async () => {
  const agent = await gateway.mintKey();
  const proposals = await atOnce(10, (n) => agent.propose("send", { count: 45, n }));
  const results = await Promise.all(proposals.map((proposal) => agent.confirm(proposal)));
  assert.deepEqual(tally(results), { ok: 4, budget_exceeded: 6 });
  assert.equal(notes.ran(agent, "echo").length, 4);
});

test("the refusal says what is left and when more frees up, and an operator is told", async () => {
  const agent = await nearlySpent();
  const result = await agent.call("send", { count: 21 });
  const text = assertRefused(result, "budget_exceeded");
  assert.match(text, /recipients/);
  assert.match(text, /\b20\b/);
  assert.ok(waitOf(result) > 86_000 && waitOf(result) <= 86_400, `${waitOf(result)} s`);
  assert.match(text, /\d+ ?(s|seconds|h|hours)\b|\d{4}-\d\d-\d\dT/);
  await receiver.next(eventOf(agent, "budget.exhausted"));

  assertOk(await carryOut(agent, "send", { count: 20 }));
  assertRefused(await agent.call("send", { count: 1 }), "budget_exceeded");
});

test("every tier draws on the same budget", async () => {
  const agent = await gateway.mintKey();
  assertOk(await agent.call("send_auto", { count: 50 }));
  assertOk(await agent.call("send_notify", { count: 50 }));
  assertOk(await carryOut(agent, "send", { count: 50 }));
  const proposal = await agent.propose("send_approve", { count: 50 });
  await decide(gateway, proposal, "approve");
  assertOk(await agent.confirm(proposal));

  for (const tool of ["send_auto", "send_notify", "send", "send_approve"]) {
    assertRefused(await agent.call(tool, { count: 1 }), "budget_exceeded");
  }
});

test("a read can be budgeted too", async () => {
  const agent = await nearlySpent();
  assertOk(await agent.call("look_up", { count: 20 }));
  assertRefused(await agent.call("look_up", { count: 1 }), "budget_exceeded");
});

test("spending outlasts eviction and a new token, and is one key's alone", async () => {
  const agent = await nearlySpent();
  await gateway.audit({ key: agent.id }, 4);
  await gateway.evict(agent.id);
  const rotated = new Agent(agent.url, (await gateway.admin("POST", `/admin/keys/${agent.id}/rotate`)).body);
  assertRefused(await rotated.call("send_auto", { count: 21 }), "budget_exceeded");
  assertOk(await (await gateway.mintKey()).call("send_auto", { count: 21 }));
});

test("a spend that is negative, or not a number, refuses the call and earns nothing", async () => {
  const agent = await nearlySpent();
  for (const count of [-100, "5", null, [1]]) assertRefused(await agent.call("send_auto", { count }), "rule_failed");
  assertRefused(await agent.call("send_auto", { count: 21 }), "budget_exceeded");
});

test("fractions add up, and a call that one budget refuses is charged to none", async () => {
  const agent = await gateway.mintKey();
  assertOk(await agent.call("pay", { credits: 0.75 }));
  for (const n of [1, 2, 3]) {
    assert.match(assertRefused(await agent.call("pay", { credits: 0.5, n }), "budget_exceeded"), /credits/);
  }
  assertOk(await agent.call("pay", { credits: 0.25 }));
});
