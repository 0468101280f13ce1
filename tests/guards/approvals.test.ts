// Tier `approve`: nothing is sent until a person has decided, and the agent cannot decide for them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { callerOf, echoTool, notesTool, startNotes } from "../support/notes.ts";
import { addOperator, bearer, decide } from "../support/operators.ts";
import { assertAbsent, atOnce, statusOf } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf, textOf } from "../support/results.ts";

const TOOLS =
  notesTool("get_note", "read") +
  echoTool("wire", "write", 'tier = "approve"') +
  echoTool("unseal", "sensitive_read", 'tier = "approve"') +
  echoTool("pay", "write", 'approve_when = "args.amount > 100"') +
  echoTool(
    "publish",
    "write",
    `tier = "approve"\ninspect = { tool = "get_note", args = "{'id': args.id}" }\nwatch = "state.text"`,
  );

const notes = await startNotes();
const gateway = await startGateway({ policy: notes.policy(TOOLS) });
const first = await addOperator(gateway, "first approver", "approver");
const second = await addOperator(gateway, "second approver", "approver");

test("a write waits for approval, and then for the agent's confirmation", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("wire", { amount: 5 });
  assert.equal(proposal.status, "awaiting_approval");
  assert.equal(proposal.approval_url, `${gateway.url}/approve/${proposal.proposal_id}`);
  assertRefused(await agent.confirm(proposal), "approval_pending");

  assert.equal((await decide(gateway, proposal, "approve", { by: first })).status, 200);
  assert.equal(await statusOf(agent, proposal), "approved");
  assert.equal(notes.ran(agent, "echo").length, 0);

  assert.deepEqual(dataOf(await agent.confirm(proposal)), { amount: 5 });
  assert.ok(callerOf(notes.ran(agent, "echo")[0]).approver.includes(first.name));
  assertRefused(await agent.confirm(proposal), "proposal_used");
});

test("operators can list what awaits them", async () => {
  const { proposal_id } = await (await gateway.mintKey()).propose("wire");
  await until("the proposal to be listed", async () =>
    JSON.stringify(await gateway.list("/admin/proposals")).includes(proposal_id),
  );
});

test("a denial is final, and the agent reads its reason", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("wire");
  assert.equal((await decide(gateway, proposal, "deny", { reason: "Wrong quarter." })).status, 200);
  assert.match(assertRefused(await agent.confirm(proposal), "approval_denied"), /Wrong quarter\./);
  assert.match(textOf(await agent.call("get_proposal", { proposal_id: proposal.proposal_id })), /Wrong quarter\./);

  assert.equal((await decide(gateway, proposal, "approve")).status, 409);
  assert.equal(await statusOf(agent, proposal), "denied");
  assert.equal(notes.ran(agent, "echo").length, 0);
});

test("two approvers racing give one decision, which is audited under its maker", async () => {
  const agent = await gateway.mintKey();
  const proposals = await atOnce(5, (n) => agent.propose("wire", { n }));
  const winners = new Map<string, string>();
  for (const proposal of proposals) {
    const [approval, denial] = await Promise.all([
      decide(gateway, proposal, "approve", { by: first }),
      decide(gateway, proposal, "deny", { by: second }),
    ]);
    assert.deepEqual([approval.status, denial.status].sort(), [200, 409]);
    assert.equal(await statusOf(agent, proposal), approval.status === 200 ? "approved" : "denied");
    winners.set(proposal.proposal_id, (approval.status === 200 ? first : second).name);
  }

  const decisions = await until("five audited decisions", async () => {
    const rows = await gateway.list("/admin/audit", { outcome: "ok" });
    const found = rows.filter((row) => winners.has(row.proposal_id) && row.actor?.includes("approver"));
    return found.length >= 5 && found;
  });
  assert.equal(decisions.length, 5);
  for (const row of decisions) assert.ok(row.actor.includes(winners.get(row.proposal_id)), JSON.stringify(row));
});

for (const [verdict, status] of [
  ["approve", "approved"],
  ["deny", "denied"],
] as const) {
  test(`wait_seconds returns as soon as a proposal is ${status}`, async () => {
    const agent = await gateway.mintKey();
    const { proposal_id } = await agent.propose("wire");
    const waiting = agent.call(
      "get_proposal",
      { proposal_id, wait_seconds: 25 },
      { signal: AbortSignal.timeout(15_000) },
    );
    assert.equal(await Promise.race([waiting, sleep(300, "still waiting")]), "still waiting");
    await decide(gateway, { proposal_id }, verdict);
    assert.equal(dataOf(await waiting).status, status);
  });
}

test("wait_seconds returns the unchanged status when nobody decides", async () => {
  const agent = await gateway.mintKey();
  const { proposal_id } = await agent.propose("wire");
  assert.equal(dataOf(await agent.call("get_proposal", { proposal_id, wait_seconds: 1 })).status, "awaiting_approval");
});

test("a wait ends when the proposal is cancelled, or its key is revoked", async () => {
  const agent = await gateway.mintKey();
  const interrupted = async (n: number, interrupt: (proposal_id: string) => Promise<unknown>) => {
    const { proposal_id } = await agent.propose("wire", { n });
    const params = { name: "get_proposal", arguments: { proposal_id, wait_seconds: 25 } };
    const waiting = agent.request("tools/call", params, { signal: AbortSignal.timeout(15_000) });
    await sleep(300);
    await interrupt(proposal_id);
    return waiting;
  };
  const cancelled = await interrupted(1, (proposal_id) => agent.call("cancel_proposal", { proposal_id }));
  assert.equal(dataOf(cancelled.result).status, "cancelled");
  assert.equal((await interrupted(2, () => gateway.admin("POST", `/admin/keys/${agent.id}/revoke`))).status, 401);
});

test("a read can need approval too", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("unseal", { id: "letter" });
  assertRefused(await agent.confirm(proposal), "approval_pending");
  assert.equal(notes.ran(agent, "echo").length, 0);
  await decide(gateway, proposal, "approve");
  assert.deepEqual(dataOf(await agent.confirm(proposal)), { id: "letter" });
});

test("a second spelling of an argument cannot slip past approve_when", async () => {
  const agent = await gateway.mintKey();
  assertRefused(await agent.call("pay", { amount: 1, Amount: 5000 }), "invalid_arguments");
});

test("approve_when raises the tier by the arguments, and fails closed", async () => {
  const agent = await gateway.mintKey();
  assert.equal((await agent.propose("pay", { amount: 100 })).status, "proposed");
  assert.equal((await agent.propose("pay", { amount: 101 })).status, "awaiting_approval");
  assert.equal((await agent.propose("pay", { amount: 100.5 })).status, "awaiting_approval");
  assertRefused(await agent.call("pay", { amount: "5000" }), "rule_failed");
  assertRefused(await agent.call("pay", {}), "rule_failed");
});

test("an approval is for the state that the approver saw", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("publish", { id: "post" });
  await decide(gateway, proposal, "approve");
  notes.fields.post = { text: "rewritten" };
  assertRefused(await agent.confirm(proposal), "proposal_stale");
});

test("neither the approval URL nor the agent's token shows or grants anything", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("wire", { memo: "for approvers only" });
  for (const headers of [{}, bearer(agent.token)]) {
    for (const method of ["GET", "POST"]) {
      const page = await fetch(proposal.approval_url, { method, headers, redirect: "manual" });
      assertAbsent(await page.text(), "for approvers only");
    }
  }
  assert.equal((await decide(gateway, proposal, "approve", { by: { headers: bearer(agent.token) } })).status, 401);
  const byGet = await gateway.admin("GET", `/admin/proposals/${proposal.proposal_id}/approve`);
  assert.ok([404, 405].includes(byGet.status), byGet.text);
  assertRefused(await agent.confirm(proposal), "approval_pending");
});

test("a cancelled or unknown proposal cannot be approved", async () => {
  const agent = await gateway.mintKey();
  const { proposal_id } = await agent.propose("wire");
  assertOk(await agent.call("cancel_proposal", { proposal_id }));
  assert.equal((await decide(gateway, { proposal_id }, "approve")).status, 409);
  assert.equal((await decide(gateway, { proposal_id: "nothing" }, "approve")).status, 404);
  assertRefused(await agent.confirm({ proposal_id }), "proposal_cancelled");
});

test("a proposal made before its tool came to need approval cannot be confirmed without it", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("pay", { amount: 50 });
  await gateway.pushPolicy(notes.policy(TOOLS.replace("> 100", "> 10")));
  assertRefused(await agent.confirm(proposal), "proposal_stale");
});

test("the time to confirm is counted from the approval", async () => {
  await gateway.pushPolicy(notes.policy(TOOLS, { proposal_ttl: "2s" }));
  const agent = await gateway.mintKey();
  const [approvedEarly, approvedLate] = [await agent.propose("wire", { n: 1 }), await agent.propose("wire", { n: 2 })];
  await decide(gateway, approvedEarly, "approve");
  await sleep(2100);
  await decide(gateway, approvedLate, "approve");
  assertOk(await agent.confirm(approvedLate));
  assertRefused(await agent.confirm(approvedEarly), "proposal_expired");
});

test("an approval that comes too late is turned away", async () => {
  await gateway.pushPolicy(notes.policy(TOOLS, { approval_ttl: "1s" }));
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("wire");
  await sleep(1100);
  assert.equal((await decide(gateway, proposal, "approve")).status, 409);
  assertRefused(await agent.confirm(proposal), "proposal_expired");
});
