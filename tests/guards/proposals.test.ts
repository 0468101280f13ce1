// A write is proposed, then confirmed: once, in time, by the same key, on the same state.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startGateway } from "../support/gateway.ts";
import { callerOf, echoTool, notesTool, startNotes } from "../support/notes.ts";
import { changeKey } from "../support/operators.ts";
import { assertAbsent, atOnce, carryOut, statusOf, tally } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf, textOf } from "../support/results.ts";
import { jsonResult } from "../support/upstream.ts";

const TOOLS =
  notesTool("get_note", "read", 'scope = "notes:read"') +
  echoTool("post", "write") +
  echoTool(
    "edit",
    "write",
    `scope = "notes:write"
     inspect = { tool = "get_note", args = "{'id': args.id}" }
     watch = "state.text"
     preview = "{'before': state.text, 'after': args.text}"
     bind = { version = "state.version" }
     require = [{ that = "!state.locked", code = "note_locked", message = "The note is locked." }]`,
  ) +
  echoTool(
    "create",
    "write",
    `inspect = { tool = "get_note", args = "{'id': args.id}", missing_ok = true }
     watch = "state"
     require = [{ that = "state == null", code = "exists", message = "The note exists." }]`,
  );

const notes = await startNotes();
const gateway = await startGateway({ policy: notes.policy(TOOLS) });
const editor = () => gateway.mintKey({ scopes: ["notes:read", "notes:write"] });

test("a write runs only when it is confirmed, with the arguments that were shown", async () => {
  const agent = await editor();
  const result = await agent.call("post", { text: "hello" });
  const proposal = assertOk(result).structuredContent;
  assert.equal(proposal.status, "proposed");
  assert.deepEqual(dataOf(result).preview, { text: "hello" });
  assert.equal(proposal.watched, false);
  assert.match(textOf(result), /confirm_change/);
  assert.ok(textOf(result).includes(proposal.proposal_id));
  assert.equal(notes.ran(agent, "echo").length, 0);

  assert.deepEqual(dataOf(await agent.confirm(proposal)), { text: "hello" });
  assert.equal(await statusOf(agent, proposal), "succeeded");
  assert.equal(callerOf(notes.ran(agent, "echo")[0]).proposal_id, proposal.proposal_id);
});

test("another key cannot confirm, read, list or cancel a proposal", async () => {
  const [owner, other] = [await editor(), await editor()];
  const proposal = await owner.propose("post");
  for (const tool of ["confirm_change", "get_proposal", "cancel_proposal"]) {
    assertRefused(await other.call(tool, { proposal_id: proposal.proposal_id }), "proposal_not_found");
  }
  assertAbsent(await other.call("list_proposals"), proposal.proposal_id);
  assert.ok(textOf(await owner.call("list_proposals")).includes(proposal.proposal_id));
  assertOk(await owner.confirm(proposal));
});

test("a proposal works once, also after its object is evicted", async () => {
  const agent = await editor();
  const proposal = await agent.propose("post");
  await gateway.evict(agent.id);
  assertOk(await agent.confirm(proposal));
  await gateway.evict(agent.id);
  assertRefused(await agent.confirm(proposal), "proposal_used");
  assert.equal(notes.ran(agent, "echo").length, 1);
});

for (const tool of ["post", "edit"]) {
  test(`50 confirmations at once send once (${tool})`, async () => {
    const agent = await editor();
    const proposal = await agent.propose(tool, { id: "raced", text: "once" });
    assert.deepEqual(tally(await atOnce(50, () => agent.confirm(proposal))), { ok: 1, proposal_used: 49 });
    assert.equal(notes.ran(agent, "echo").length, 1);
  });

  test(`30 proposals at once open 20, and cancelling one makes room (${tool})`, async () => {
    const agent = await editor();
    const results = await atOnce(30, (n) => agent.call(tool, { id: "busy", text: `draft ${n}` }));
    assert.deepEqual(tally(results), { ok: 20, too_many_proposals: 10 });

    const { proposal_id } = results.find((result) => !result.isError)?.structuredContent ?? {};
    assertOk(await agent.call("cancel_proposal", { proposal_id }));
    assertRefused(await agent.confirm({ proposal_id }), "proposal_cancelled");
    await agent.propose(tool, { id: "busy", text: "one more" });
  });
}

test("proposing the same call on the same state returns the open proposal", async () => {
  const agent = await editor();
  const first = await agent.propose("edit", { id: "same", text: "a" });
  assert.equal((await agent.propose("edit", { text: "a", id: "same" })).proposal_id, first.proposal_id);
  notes.fields.same = { text: "changed" };
  assert.notEqual((await agent.propose("edit", { id: "same", text: "a" })).proposal_id, first.proposal_id);
});

test("a change to the watched state makes the proposal stale for good", async () => {
  const agent = await editor();
  const proposal = await agent.propose("edit", { id: "watched", text: "mine" });
  assert.equal(proposal.watched, true);
  notes.fields.watched = { text: "someone else's" };
  assert.match(assertRefused(await agent.confirm(proposal), "proposal_stale"), /state/);
  assert.equal(await statusOf(agent, proposal), "stale");

  delete notes.fields.watched;
  assertRefused(await agent.confirm(proposal), "proposal_stale");
  assert.equal(notes.ran(agent, "echo").length, 0);
});

test("a change outside the watched state does not matter", async () => {
  const agent = await editor();
  const proposal = await agent.propose("edit", { id: "viewed", text: "mine" });
  notes.fields.viewed = { views: 7 };
  assert.deepEqual(dataOf(await agent.confirm(proposal)), { id: "viewed", text: "mine", version: 1 });
});

test("a change to the outgoing arguments makes the proposal stale", async () => {
  const agent = await editor();
  const proposal = await agent.propose("edit", { id: "versioned", text: "mine" });
  notes.fields.versioned = { version: 2 };
  assert.match(assertRefused(await agent.confirm(proposal), "proposal_stale"), /arguments/);
});

test("of two proposals on one state confirmed at once, the second sees the first's change", async (t) => {
  const agent = await editor();
  const tools = notes.script.tools ?? {};
  tools.echo = { run: async ({ id, text }) => jsonResult(await sleep(100).then(() => (notes.fields[id] = { text }))) };
  t.after(() => (tools.echo = {}));
  const proposals = await atOnce(2, (n) => agent.propose("edit", { id: "shared", text: `by ${n}` }));
  const results = await Promise.all(proposals.map((proposal) => agent.confirm(proposal)));
  assert.deepEqual(tally(results), { ok: 1, proposal_stale: 1 });
});

test("a rule is checked at the proposal and again at the confirmation", async () => {
  const agent = await editor();
  const proposal = await agent.propose("edit", { id: "locking", text: "a" });
  notes.fields.locking = { locked: true };
  assert.match(assertRefused(await agent.confirm(proposal), "note_locked"), /The note is locked\./);
  assertRefused(await agent.call("edit", { id: "locking", text: "b" }), "note_locked");
  assert.equal(notes.ran(agent, "echo").length, 0);
});

test("a rule that cannot be evaluated refuses the call", async () => {
  notes.fields.odd = { locked: "perhaps" };
  assertRefused(await (await editor()).call("edit", { id: "odd", text: "a" }), "rule_failed");
});

test("a failed inspection refuses the call, unless the item may be missing", async () => {
  const agent = await editor();
  assertRefused(await agent.call("edit", { id: "missing", text: "a" }), "inspect_failed");
  assertRefused(await agent.call("create", { id: "there" }), "exists");
  assertOk(await carryOut(agent, "create", { id: "missing" }));
});

test("an inspection has no more authority than the key", async () => {
  const agent = await gateway.mintKey({ scopes: ["notes:write"] });
  assert.match(assertRefused(await agent.call("edit", { id: "a", text: "a" }), "scope_missing"), /notes:read/);
  assert.equal(notes.ran(agent, "get_note").length, 0);
});

test("scopes and read-only are checked again at the confirmation", async () => {
  const agent = await editor();
  const proposal = await agent.propose("edit", { id: "scoped", text: "a" });
  await changeKey(gateway, agent, { scopes: ["notes:read"] });
  assert.match(assertRefused(await agent.confirm(proposal), "scope_missing"), /notes:write/);

  await changeKey(gateway, agent, { scopes: ["notes:read", "notes:write"], read_only: true });
  assertRefused(await agent.confirm(proposal), "read_only");
  assertOk(await agent.call("get_note", { id: "scoped" }));
  assert.equal(notes.ran(agent, "echo").length, 0);
});

test("a scope that is lost while the confirmation inspects stops the write", async (t) => {
  const agent = await editor();
  const proposal = await agent.propose("edit", { id: "interrupted", text: "a" });
  const hold = notes.hold("get_note");
  t.after(hold.release);
  const confirming = agent.confirm(proposal);
  await hold.reached();
  await changeKey(gateway, agent, { scopes: ["notes:read"] });
  hold.release();
  assertRefused(await confirming, "scope_missing");
  assert.equal(notes.ran(agent, "echo").length, 0);
});

test("a proposal does not follow its key to another tenant", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  const proposal = await agent.propose("post");
  await changeKey(gateway, agent, { tenant: "globex" });
  assertRefused(await agent.confirm(proposal), "proposal_stale");
});

test("a confirmation cannot change what was proposed", async () => {
  const agent = await editor();
  const { proposal_id } = await agent.propose("post", { text: "shown" });
  await agent.call("confirm_change", { proposal_id, text: "swapped", arguments: { text: "swapped" } });
  await agent.confirm({ proposal_id });
  assert.deepEqual(
    notes.ran(agent, "echo").map((call) => call.args),
    [{ text: "shown" }],
  );
});

test("a push makes stale the proposals of a tool that it changes, and no others", async () => {
  const agent = await editor();
  const [changed, kept] = [await agent.propose("post"), await agent.propose("edit", { id: "kept", text: "a" })];
  await gateway.pushPolicy(notes.policy(TOOLS.replace("[tools.post]", '[tools.post]\ndrop = ["$.link"]')));
  assertRefused(await agent.confirm(changed), "proposal_stale");
  assertOk(await agent.confirm(kept));
});

test("a proposal lasts ten minutes, or what the policy says, and then takes up no room", async () => {
  const agent = await editor();
  const lifetime = Date.parse((await agent.propose("post")).expires_at) - Date.now();
  assert.ok(lifetime > 570_000 && lifetime <= 601_000, `${lifetime} ms`);

  await gateway.pushPolicy(notes.policy(TOOLS, { proposal_ttl: "1s", open_proposals: 1 }));
  const late = await editor();
  const proposal = await late.propose("post");
  await sleep(1100);
  assertRefused(await late.confirm(proposal), "proposal_expired");
  assert.equal(await statusOf(late, proposal), "expired");
  await late.propose("post", { text: "again" });
  assert.equal(notes.ran(late, "echo").length, 0);
});
