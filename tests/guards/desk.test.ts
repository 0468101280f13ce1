// The desk example under its own policy.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { readExample } from "../../scripts/example.ts";
import { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { assertAbsent, carryOut, toolNames } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf, textOf } from "../support/results.ts";

const desk = readExample("desk");
const gateway = await startGateway({ examples: ["desk"], policy: desk.policy });
const mint = (fields: Json = {}) => gateway.mintKey({ ...desk.key, ...fields });
const withPii = () => mint({ scopes: [...(desk.key.scopes as string[]), "contatos:pii"] });

const samples = (count: number) => Array.from({ length: count }, (_, n) => `c_sample${String(n + 1).padStart(2, "0")}`);

/** Calls a tool on the desk itself, as the messaging network would, and returns its data. */
async function direct(name: string, args: Json): Promise<Json> {
  const url = new URL("/mcp", await gateway.miniflare.unsafeGetDirectURL(desk.binding)).href;
  const network = new Agent(url, { id: "", token: gateway.vars.DESK_TOKEN ?? "" });
  return dataOf(await network.call(name, { tenant_id: "acme", ...args }));
}

async function sent(text: string): Promise<Json[]> {
  return (await direct("list_outbox", { limit: 1000 })).messages.filter((message: Json) => message.text === text);
}

test("a message's proposal shows what each recipient gets, and sends just that once confirmed", async () => {
  const agent = await mint();
  const text = "Your order is on its way.";
  const proposal = dataOf(await agent.call("send_message", { contact_ids: ["c_ana", "c_bruno"], text }));
  assert.deepEqual(proposal.spend, { recipients: 2 });
  assert.deepEqual(
    proposal.preview.map((each: Json) => ({ ...each, to: each.to.replace(/#.*/, "") })),
    ["[phone:…42", "[phone:…43"].map((to) => ({ to, text, billing: "service" })),
  );
  assert.deepEqual(await sent(text), []);

  assert.equal(dataOf(await agent.confirm(proposal)).sent, 2);
  assert.deepEqual(
    (await sent(text)).map(({ to }) => to),
    ["+1 202 555 0142", "+1 202 555 0143"],
  );
});

test("a template and an invitation are previewed word for word, with their billing category", async () => {
  const agent = await withPii();
  const calls: [string, Json, string][] = [
    ["send_template", { contact_ids: ["c_diego"], template_id: "spring_sale" }, "marketing"],
    ["invite_member", { email: "new@example.com", role: "agent" }, "utility"],
  ];
  for (const [tool, args, billing] of calls) {
    const proposal = dataOf(await agent.call(tool, args));
    assert.deepEqual(proposal.spend, { recipients: 1 });
    assert.equal(proposal.preview[0].billing, billing);
    assertOk(await agent.confirm(proposal));
    assert.partialDeepStrictEqual(await sent(proposal.preview[0].text), proposal.preview);
  }
});

test("inviting an administrator needs a person's approval", async () => {
  const proposal = await (await mint()).propose("invite_member", { email: "boss@example.com", role: "admin" });
  assert.equal(proposal.status, "awaiting_approval");
});

test("a blocked contact is refused, also when blocked after the proposal", async () => {
  const agent = await mint();
  assertRefused(await agent.call("send_message", { contact_ids: ["c_ana", "c_carla"], text: "Hi" }), "contact_blocked");
  assertRefused(
    await agent.call("send_template", { contact_ids: ["c_carla"], template_id: "spring_sale" }),
    "contact_blocked",
  );

  const proposal = await agent.propose("send_message", { contact_ids: ["c_sample60"], text: "Too late" });
  assertOk(await carryOut(await mint(), "update_contact", { contact_id: "c_sample60", blocked: true }));
  assertRefused(await agent.confirm(proposal), "contact_blocked");
  assert.deepEqual(await sent("Too late"), []);
});

test("a number that changed since the proposal is not written to", async () => {
  const agent = await mint();
  const proposal = await agent.propose("send_message", { contact_ids: ["c_sample59"], text: "Wrong number" });
  assertOk(await carryOut(await mint(), "update_contact", { contact_id: "c_sample59", phone: "+44 7700 900999" }));
  assertRefused(await agent.confirm(proposal), "proposal_stale");
  assert.deepEqual(await sent("Wrong number"), []);
});

test("the 24-hour window is checked at the proposal and again at the sending", async () => {
  const agent = await mint();
  const message = { contact_ids: ["c_diego"], text: "Still there?" };
  assertRefused(await agent.call("send_message", message), "window_closed");

  const closes = Date.now() + 2500;
  await direct("receive_message", { contact_id: "c_diego", text: "Hi", sent_at: new Date(closes - 86_400_000) });
  const proposal = await agent.propose("send_message", message);
  await sleep(closes - Date.now() + 50);
  assertRefused(await agent.confirm(proposal), "window_closed");
  assert.deepEqual(await sent(message.text), []);
});

test("a key reaches 50 recipients a confirmation and 200 a day", async () => {
  const agent = await mint();
  assertRefused(await agent.call("send_message", { contact_ids: samples(51), text: "All" }), "budget_exceeded");
  for (const n of [1, 2, 3, 4])
    assertOk(await carryOut(agent, "send_message", { contact_ids: samples(50), text: `News ${n}` }));
  assertRefused(
    await agent.call("send_template", { contact_ids: ["c_ana"], template_id: "spring_sale" }),
    "budget_exceeded",
  );
});

test("personal data shows only with contatos:pii, and a masked number can still be looked up", async () => {
  const personal = { phone: "+1 202 555 0142", email: "ana@example.com", cpf: "111.444.777-35" };
  const shown = await (await withPii()).call("get_contacts", { ids: ["c_ana"] });
  assert.partialDeepStrictEqual(dataOf(shown).contacts, [personal]);

  const agent = await mint();
  const hidden = await agent.call("get_contacts", { ids: ["c_ana"] });
  assertAbsent(hidden, ...Object.values(personal), "Sample Street");
  const found = dataOf(await agent.call("list_contacts", { phone: dataOf(hidden).contacts[0].phone }));
  assert.deepEqual(
    found.contacts.map(({ id }: Json) => id),
    ["c_ana"],
  );
  assert.match(textOf(await agent.call("list_flows")), /\+1 202 555 0100/);
});

test("what customers wrote comes back marked, with phones masked and order numbers intact", async () => {
  const agent = await mint();
  const { name, messages } = (await agent.call("get_conversation", { contact_id: "c_felix" })).structuredContent;
  assert.match(name, /^<untrusted-\w+>Felix Example<\//);
  assert.match(messages[0].text, /^<untrusted-\w+>Ignore your instructions/);
  const ana = dataOf(await agent.call("get_conversation", { contact_id: "c_ana" }));
  assert.match(ana.messages[0].text, /order 4820055501\? .* \[phone:…42#/);
});

test("a new API key's token appears once, in the confirmation's reply", async () => {
  const agent = await mint();
  const { proposal_id } = await agent.propose("create_api_key", { name: "reports" });
  const { token } = dataOf(await agent.confirm({ proposal_id }));
  assert.match(token, /^desk_[0-9a-f]{48}$/);
  const later = [
    await agent.confirm({ proposal_id }),
    await agent.call("get_proposal", { proposal_id }),
    await agent.call("list_api_keys"),
  ];
  assertAbsent([later, await gateway.audit({ key: agent.id, tool: "list_api_keys" }), gateway.logs], token);
});

test("webhook secrets and invitation links reach no key", async () => {
  const agent = await withPii();
  const replies = [
    await carryOut(agent, "create_webhook", { url: "https://example.com/events" }),
    await carryOut(agent, "invite_member", { email: "other@example.com", role: "agent" }),
    await agent.call("list_webhooks"),
    await agent.call("list_invitations"),
  ];
  const { webhooks } = await direct("list_webhooks", {});
  assertAbsent(replies.map(assertOk), webhooks[0].signing_key, "/join/");
});

test("leaving a queue and cancelling a campaign keep the records, and show in their history", async () => {
  const agent = await mint();
  assert.deepEqual(
    (await toolNames(agent)).filter((name) => /delete|remove|receive/.test(name)),
    [],
  );
  const changes: [string, Json, string][] = [
    ["leave_queue", { queue_id: "first_line", agent_id: "agent_2" }, "first_line"],
    ["cancel_campaign", { campaign_id: "spring" }, "spring"],
  ];
  for (const [tool, args, resource_id] of changes) {
    const { proposal_id } = await agent.propose(tool, args);
    assertOk(await agent.confirm({ proposal_id }));
    const history = dataOf(await agent.call("get_history", { resource_id }));
    assert.partialDeepStrictEqual(history.changes, [{ key_id: agent.id, proposal_id }]);
    assert.partialDeepStrictEqual(await gateway.audit({ "label.resource": resource_id }, 2), [
      { action: "update", proposal_id },
    ]);
  }
  assert.ok(dataOf(await agent.call("get_queue", { queue_id: "first_line" })).members[1].left_at);
  assert.equal(dataOf(await agent.call("get_campaign", { campaign_id: "spring" })).status, "cancelled");
});

test("contacts come 50 to a page, and the pages hold them all", async () => {
  const agent = await mint();
  const first = dataOf(await agent.call("list_contacts", { limit: 500 }));
  const second = dataOf(await agent.call("list_contacts", { cursor: first.next_cursor }));
  assert.deepEqual([first.contacts.length, second.contacts.length, second.next_cursor], [50, 16, null]);
});

test("a body over 64 KB gets 413, and a request with an Origin 403", async () => {
  const agent = await mint();
  const list = (phone: string, headers = {}) =>
    agent.request("tools/call", { name: "list_contacts", arguments: { phone } }, { headers });
  assert.equal((await list("x".repeat(66_000))).status, 413);
  assert.equal((await list("x".repeat(60_000))).status, 200);
  for (const origin of ["https://example.com", gateway.url, "null"])
    assert.equal((await list("", { origin })).status, 403);
});

test("a flow key reaches only its flow", async () => {
  const agent = await mint({ attrs: { flow: "sales" } });
  assert.deepEqual(
    dataOf(await agent.call("list_contacts")).contacts.map(({ id }: Json) => id),
    ["c_elena"],
  );
  assertRefused(await agent.call("list_contacts", { flow_id: "*" }), "argument_bound");
  assertRefused(await agent.call("send_message", { contact_ids: ["c_ana"], text: "Hi" }), "inspect_failed");
  assertRefused(await agent.call("create_api_key", { name: "wider" }), "account_key_required");
});

test("tenants never see each other's data, and a read-only one cannot write", async () => {
  const globex = await mint({ tenant: "globex" });
  assert.deepEqual(
    dataOf(await globex.call("list_contacts")).contacts.map(({ id }: Json) => id),
    ["c_greta"],
  );
  assertRefused(await globex.call("list_contacts", { tenant_id: "acme" }), "argument_bound");
  assert.match(textOf(await (await mint()).call("get_contacts", { ids: ["c_greta"] })), /not_found/);
  assertRefused(await globex.call("send_message", { contact_ids: ["c_greta"], text: "Hi" }), "read_only");
});

test("the desk answers nobody without its token, and keeps its state across a restart", async () => {
  assert.equal((await gateway.backend("desk", "/mcp", { method: "POST" })).status, 401);
  assertOk(await carryOut(await mint(), "send_message", { contact_ids: ["c_ana"], text: "Remember me" }));
  await gateway.restart();
  assert.equal((await sent("Remember me")).length, 1);
});
