// The hotel example under its own policy.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { readExample } from "../../scripts/example.ts";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { assertAbsent, carryOut, tally } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf, textOf } from "../support/results.ts";

const hotel = readExample("hotel");
const gateway = await startGateway({ examples: ["hotel"], policy: hotel.policy });
const mint = (fields: Json = {}) => gateway.mintKey({ ...hotel.key, ...fields });

const RESULTS = {
  source_message_id: "MSG-5001",
  results: [{ task_no: "TASK-4001", status: "done", summary: "Noted." }],
};

test("the hotel answers the gateway's signed requests, and no others", async () => {
  const path = "/hotels/seaview/cases/CASE-1001";
  const headers = { "x-timestamp": String(Math.floor(Date.now() / 1000)), "x-signature": "0".repeat(64) };
  assert.equal((await gateway.backend("hotel", path)).status, 401);
  assert.equal((await gateway.backend("hotel", path, { headers })).status, 401);

  const agent = await mint();
  const result = assertOk(await agent.call("get_case_context", { case_no: "CASE-1001" }));
  assertAbsent([result, await agent.tools(), gateway.logs], gateway.vars.HOTEL_SECRET);
});

test("business ids lead from a case to its objects and tasks, and internal ids lead nowhere", async () => {
  const agent = await mint();
  const found = dataOf(await agent.call("get_case_context", { case_no: "CASE-1001" }));
  const { details } = dataOf(await agent.call("get_object_detail", { reference: found.objects[1] }));
  assert.deepEqual(Object.keys(details), ["total", "card"]);
  assert.match(details.card, /^\[card:…/);
  const { tasks } = dataOf(await agent.call("list_conversation_tasks", { conversation_id: found.conversation_id }));
  assert.deepEqual(
    tasks.map(({ id }: Json) => id),
    ["TASK-4001", "TASK-4002"],
  );

  assert.equal((await agent.call("get_case_context", { case_no: String(found.internal_id) })).isError, true);
  await gateway.audit({ key: agent.id, "label.reference": "INV-2002" });
});

test("a key reaches its own hotel alone, and the hotel's error comes back as a tool result", async () => {
  const agent = await mint({ tenant: "hillside" });
  const result = await agent.call("get_case_context", { case_no: "CASE-1001" });
  assert.deepEqual(tally([result]), { error: 1 });
  assert.match(textOf(result), /404.*not_found/s);
  assertRefused(await agent.call("get_case_context", { case_no: "CASE-1001", hotel_id: "seaview" }), "argument_bound");
  assert.equal((await agent.call("get_case_context", { case_no: "../../seaview/cases/CASE-1001" })).isError, true);
});

test("mail comes back as text, with no HTML, URL or attachment, for any key", async () => {
  for (const agent of [await mint(), await mint({ scopes: ["mail:read", "pii"] })]) {
    const result = await agent.call("get_mail_thread", { source_message_id: "MSG-5001" });
    assert.match(dataOf(result).messages[0].body_html, /We will arrive after midnight\..*My booking/s);
    assertAbsent(result, "<p>", "href", "src=", "https:", "files.example.com", "track(");
    assertAbsent(result, "attachments", "inline_images", "external_url");
  }
});

test("a read of mail is audited and logged under the hotel's ids, with nothing from the mail", async () => {
  const agent = await mint();
  assertOk(await agent.call("get_mail_thread", { source_message_id: "MSG-5002" }));
  const labels = { hotel_id: "seaview", source_message_id: "MSG-5002" };
  const line = await gateway.logLine({ key_id: agent.id, tool: "get_mail_thread" });
  assert.partialDeepStrictEqual(line, { labels, status: 200, outcome: "ok" });
  const rows = await gateway.audit({ key: agent.id, tool: "get_mail_thread" });
  assert.partialDeepStrictEqual(rows, [{ labels, request_id: line.request_id }]);
  assertAbsent([rows, gateway.logs], "midnight", "files.example.com", "ana@example.com", "4111 1111", agent.token);
});

test("a write goes through the hotel's own checks, idempotency and audit", async () => {
  const agent = await mint();
  const record = (args: Json) => carryOut(agent, "record_task_results", args);
  assertRefused(
    await agent.call("record_task_results", { ...RESULTS, results: [{ status: "great" }] }),
    "invalid_arguments",
  );

  const first = dataOf(await record(RESULTS));
  assert.partialDeepStrictEqual(first, { replayed: false, receipt: { recorded_by: agent.id } });
  assert.deepEqual(dataOf(await record(RESULTS)), { ...first, replayed: true });
  assert.match(textOf(await record({ ...RESULTS, results: [] })), /already_recorded/);
  const { tasks } = dataOf(await agent.call("list_conversation_tasks", { conversation_id: "CONV-3001" }));
  assert.equal(tasks[0].status, "done");
});

test("a body of up to 10 MB can be proposed and confirmed, and a larger one gets 413", async () => {
  const agent = await mint();
  const args = (bytes: number) => ({
    source_message_id: "MSG-5002",
    results: [],
    transcript: "note ".repeat(bytes / 5),
  });
  const proposal = await agent.propose("record_task_results", args(10_400_000));
  await gateway.evict(agent.id);
  const { receipt } = dataOf(await agent.confirm(proposal));
  assert.equal(
    receipt.digest,
    createHash("sha256")
      .update(JSON.stringify(args(10_400_000)))
      .digest("hex"),
  );

  const tooLarge = await agent.request("tools/call", { name: "record_task_results", arguments: args(10_500_000) });
  assert.equal(tooLarge.status, 413);
});

test("without its switch the write is off, and the reads go on", async () => {
  await gateway.restart({ ENABLE_TASK_RESULTS: undefined });
  const agent = await mint();
  assertRefused(await agent.call("record_task_results", RESULTS), "tool_disabled");
  assertOk(await agent.call("get_case_context", { case_no: "CASE-1001" }));
});
