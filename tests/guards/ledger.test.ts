// The ledger example under its own policy.

import assert from "node:assert/strict";
import { test } from "node:test";
import { readExample } from "../../scripts/example.ts";
import type { Agent } from "../support/agent.ts";
import { distinct, eventOf, startAlerts } from "../support/alerts.ts";
import { startGateway } from "../support/gateway.ts";
import { decide } from "../support/operators.ts";
import { assertAbsent, atOnce, tally } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf } from "../support/results.ts";

const ledger = readExample("ledger");
const { receiver, vars } = await startAlerts();
const gateway = await startGateway({ examples: ["ledger"], vars, policy: ledger.policy });

async function consenting(account = "treasury"): Promise<Agent> {
  const agent = await gateway.mintKey({ ...ledger.key, attrs: { account } });
  const { version } = dataOf(await agent.call("get_terms"));
  assertOk(await agent.call("confirm_terms", { version }));
  return agent;
}

test("the ledger is closed to a key until it accepts the terms", async () => {
  assertRefused(await (await gateway.mintKey(ledger.key)).call("get_balance"), "terms_required");
  assert.equal(dataOf(await (await consenting()).call("get_balance")).balance, 1_000_000);
});

for (const account of ["treasury", "petty_cash"]) {
  test(`a record runs at once and is reported, and a tag just runs (${account})`, async () => {
    const agent = await consenting(account);
    const record = dataOf(await agent.call("write_record", { memo: "Paid the florist" }));
    assert.deepEqual(dataOf(await agent.call("tag_record", { record_id: record.id, tag: "flowers" })).tags, [
      "flowers",
    ]);

    const { verified, body } = await receiver.next(eventOf(agent, "call.notified"));
    assert.ok(verified);
    assert.match(body.data.preview.memo, /Paid the florist/);
    await gateway.audit({ key: agent.id, tool: "tag_record" });
    assert.equal(distinct(receiver.deliveries.filter(eventOf(agent, "call.notified"))), 1);
  });

  test(`a vote is cast only after a person approves it (${account})`, async () => {
    const agent = await consenting(account);
    const vote = { motion_id: "raise_fee", choice: "yes" };
    const proposal = await agent.propose("cast_vote", vote);
    assert.equal(
      (await receiver.next(eventOf(agent, "approval.requested"))).body.data.approval_url,
      proposal.approval_url,
    );
    assertRefused(await agent.confirm(proposal), "approval_pending");
    assertAbsent(assertOk(await agent.call("get_motion", { motion_id: vote.motion_id })), account);

    await decide(gateway, proposal, "approve");
    const cast = dataOf(await agent.confirm(proposal)).votes.at(-1);
    assert.partialDeepStrictEqual(cast, { account, choice: "yes", proposal_id: proposal.proposal_id });
    assert.ok(cast.approver);
    assertRefused(await agent.call("cast_vote", { ...vote, choice: "no" }), "already_voted");
  });
}

test("nobody is asked to approve a vote on a closed motion", async () => {
  assertRefused(
    await (await consenting()).call("cast_vote", { motion_id: "adopt_charter", choice: "no" }),
    "motion_closed",
  );
});

test("an agent that polls in a loop is blocked, and the operator is told", async () => {
  const agent = await consenting();
  assert.deepEqual(tally(await atOnce(21, () => agent.call("list_records"))), { ok: 20, loop_detected: 1 });
  await receiver.next(eventOf(agent, "loop.detected"));
});
