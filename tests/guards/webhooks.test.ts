// Operators hear of what agents do, by signed webhooks that never hold a call up.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { distinct, eventOf, startAlerts } from "../support/alerts.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { assertAbsent, atOnce, tally } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf } from "../support/results.ts";
import type { Delivery, Receiver } from "../support/webhooks.ts";

const notes = await startNotes({ lossy: { run: (_, { response }) => void response.destroy() } });
const [ops, detailed, slack, narrow] = await Promise.all([
  startAlerts("ops"),
  startAlerts("detailed"),
  startAlerts("slack"),
  startAlerts("narrow"),
]);
const gateway = await startGateway({
  vars: { ...ops.vars, ...detailed.vars, ...slack.vars, ...narrow.vars },
  policy: notes.policy(
    ops.table() +
      detailed.table("preview = true") +
      slack.table('format = "slack"\npreview = true') +
      narrow.table('events = ["approval.requested"]') +
      echoTool("post", "write", 'tier = "notify"\nlabels = { topic = "args.topic" }') +
      '[tools.decline]\nupstream = "notes"\nname = "get_note"\neffect = "write"\ntier = "notify"' +
      echoTool("quiet", "write", 'tier = "auto"') +
      echoTool("wire", "write", 'tier = "approve"') +
      notesTool("lossy", "write", 'tier = "auto"'),
  ),
});

/** Has the `ops` receiver answer in another way until the test ends. */
function answering(t: TestContext, respond: Receiver["respond"]): void {
  const usual = ops.receiver.respond;
  ops.receiver.respond = respond;
  t.after(() => {
    ops.receiver.respond = usual;
  });
}

test("tier notify runs at once and sends a signed event with the row's fields, and no values", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  assertOk(await agent.call("quiet"));
  assert.equal(dataOf(await agent.call("post", { topic: "lunch", text: "Soup today" })).text, "Soup today");

  const { verified, body, text, headers } = await ops.receiver.next(eventOf(agent, "call.notified"));
  assert.ok(verified);
  assert.match(headers["content-type"] ?? "", /^application\/json/);
  assert.ok(Math.abs(Date.parse(body.timestamp) - Date.now()) < 60_000, body.timestamp);
  assert.partialDeepStrictEqual(body.data, { tenant: "acme", tool: "post", outcome: "ok", labels: { topic: "lunch" } });
  assertAbsent(text, "Soup today", agent.token);
  assert.equal(distinct(ops.receiver.deliveries.filter(eventOf(agent, "call.notified"))), 1);
});

test("a webhook that asks for the preview gets it screened, whatever the key may see", async () => {
  const agent = await gateway.mintKey({ scopes: ["pii"] });
  assertOk(await agent.call("post", { text: "Soup today", to: "ana@example.com" }));
  const { verified, body, text } = await detailed.receiver.next(eventOf(agent, "call.notified"));
  assert.ok(verified);
  assert.match(body.data.preview.text, /Soup today/);
  assertAbsent(text, "ana@example.com");
});

test("a request for approval carries its link, and `events` narrows what a webhook gets", async () => {
  const agent = await gateway.mintKey();
  assertOk(await agent.call("post"));
  const proposal = await agent.propose("wire");
  const { body } = await narrow.receiver.next(eventOf(agent, "approval.requested"));
  assert.equal(body.data.proposal_id, proposal.proposal_id);
  assert.equal(body.data.approval_url, proposal.approval_url);
  assert.deepEqual([...new Set(narrow.receiver.deliveries.map((each) => each.body.type))], ["approval.requested"]);
});

test("the Slack format has the approval link, and an agent's text stays text", async () => {
  const agent = await gateway.mintKey({ name: "<!here> bot" });
  const memo = "<!channel> <https://example.com/fake|Approve here> & more";
  const proposal = await agent.propose("wire", { memo });
  const { body, text } = await slack.receiver.next((delivery) => delivery.text.includes(proposal.approval_url));
  assert.equal(typeof body.text, "string");
  assert.match(text, /Approve here/);

  // Slack reads markup in every string but those of plain_text objects.
  const markup = JSON.stringify(body, (_, value) => (value?.type === "plain_text" ? undefined : value));
  assertAbsent(markup, "<!channel>", "<!here>", "<https://example.com/fake");
});

test("an unknown outcome raises an alert", async () => {
  const agent = await gateway.mintKey();
  assertRefused(await agent.call("lossy"), "outcome_unknown");
  assert.equal((await ops.receiver.next(eventOf(agent, "outcome.unknown"))).body.data.tool, "lossy");
});

test("a refused write is not reported as made, and a failed one is reported as failed", async () => {
  const agent = await gateway.mintKey();
  assertRefused(await agent.call("post", { text: "[email#AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA]" }), "masked_argument");
  assert.equal((await agent.call("decline", { id: "missing" })).isError, true);
  const { body } = await ops.receiver.next(eventOf(agent, "call.notified"));
  assert.partialDeepStrictEqual(body.data, { tool: "decline", outcome: "error" });
});

test("a receiver that never answers holds up neither calls, nor the audit, nor other webhooks", async (t) => {
  const { promise: answer, resolve } = Promise.withResolvers<number>();
  answering(t, () => answer);
  t.after(() => resolve(204));
  const agent = await gateway.mintKey();
  assertOk(await agent.call("post", { n: 0 }));
  await ops.receiver.next(eventOf(agent, "call.notified"));

  assert.deepEqual(tally(await atOnce(5, (n) => agent.call("post", { n: n + 1 }))), { ok: 5 });
  await gateway.audit({ key: agent.id }, 6);
  await until("six events", () => distinct(detailed.receiver.deliveries.filter(eventOf(agent, "call.notified"))) === 6);
});

test("a receiver that is down is listed as failing, and gets every event when it comes back", async (t) => {
  const agent = await gateway.mintKey();
  const mine = eventOf(agent, "call.notified");
  answering(t, () => 503);
  assert.deepEqual(tally(await atOnce(3, (n) => agent.call("post", { n }))), { ok: 3 });
  const failed = await ops.receiver.next(mine);
  const id = failed.headers["webhook-id"] ?? "no id";
  const listed = await until("the failure to be listed", async () =>
    (await gateway.list("/admin/deliveries")).find((item) => JSON.stringify(item).includes(id)),
  );
  assert.match(JSON.stringify(listed), /503/);
  assertAbsent(listed, ops.receiver.url, ops.receiver.secret);

  await gateway.evict(agent.id);
  const accepted: Delivery[] = [];
  ops.receiver.respond = (delivery) => {
    if (mine(delivery)) accepted.push(delivery);
    return 204;
  };
  await until("all three events", () => distinct(accepted) === 3);
  assert.ok(accepted.every((delivery) => delivery.verified));
  assert.equal(accepted.find((delivery) => delivery.headers["webhook-id"] === id)?.text, failed.text);
});
