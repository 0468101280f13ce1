// What the audit and the log say about each call, and what they never say.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, until } from "../support/http.ts";
import { callerOf, echoTool, notesTool, startNotes } from "../support/notes.ts";
import { assertAbsent, atOnce, carryOut } from "../support/outcomes.ts";
import { assertOk } from "../support/results.ts";

const LABEL = 'labels = { resource = "args.id" }';
const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
const TRACED = { headers: { traceparent: `00-${TRACE_ID}-b7ad6b7169203331-01` } };

const notes = await startNotes();
const gateway = await startGateway({
  vars: { NOTES_TOKEN: crypto.randomUUID() },
  policy: notes.policy(
    'auth = { bearer = "NOTES_TOKEN" }' +
      notesTool("get_note", "read", LABEL) +
      echoTool("look", "read", LABEL) +
      echoTool("peek", "sensitive_read", LABEL) +
      echoTool("post", "write", LABEL) +
      echoTool("scoped", "read", 'scope = "notes:read"'),
  ),
});

/** The rows of a key's own calls, without the operator's row for minting it. */
async function callsOf(agent: Agent, count: number): Promise<Json[]> {
  return until(`${count} calls in the audit`, async () => {
    const rows = (await gateway.list("/admin/audit", { key: agent.id })).filter((row) => !row.actor);
    return rows.length >= count && rows.reverse();
  });
}

/** Every row of every table in a key's object. */
async function storageOf(agent: Agent): Promise<Json[]> {
  const tables = await gateway.objectSql(
    agent.id,
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'",
  );
  const rows = [];
  for (const { name } of tables) rows.push(...(await gateway.objectSql(agent.id, `SELECT * FROM ${name}`)));
  return rows;
}

test("each call leaves a row: query for a read, create for a proposal, update for a confirmation", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  await agent.call("look", { id: "n1" }, TRACED);
  const { proposal_id } = await agent.propose("post", { id: "n1", text: "hello" });
  await agent.confirm({ proposal_id });
  await agent.call("get_note", { id: "missing" });
  await agent.call("scoped");

  const rows = await callsOf(agent, 5);
  const labels = { resource: "n1" };
  assert.equal(rows.length, 5);
  assert.partialDeepStrictEqual(rows, [
    { tool: "look", action: "query", outcome: "ok", argument_names: ["id"], labels, trace_id: TRACE_ID },
    { tool: "post", action: "create", outcome: "ok", argument_names: ["id", "text"], labels, proposal_id },
    { tool: "post", action: "update", outcome: "ok", labels, proposal_id },
    { tool: "get_note", action: "query", outcome: "error" },
    { tool: "scoped", action: "query", outcome: "refused", code: "scope_missing" },
  ]);
  for (const [index, row] of rows.entries()) {
    assert.partialDeepStrictEqual(row, { seq: rows[0].seq + index, tenant: "acme", policy_version: 1, count: 1 });
    assert.ok(row.hash && row.request_id && row.duration_ms >= 0 && Date.parse(row.at), JSON.stringify(row));
  }
  assert.partialDeepStrictEqual((await gateway.admin("GET", `/admin/audit/verify?key=${agent.id}`)).body, { ok: true });
});

test("the upstream is told who calls, under the ids that the audit has, whatever the agent claims", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  const _meta = { "sluice/caller": { key_id: "someone else", approver: "nobody" } };
  await agent.result("tools/call", { name: "look", arguments: {}, _meta }, TRACED);
  const [row] = await callsOf(agent, 1);
  const [call] = notes.ran(agent, "echo");
  assert.deepEqual(callerOf(call), { key_id: agent.id, tenant: "acme", request_id: row.request_id });
  assert.match(call?.params._meta.traceparent ?? call?.headers.traceparent, new RegExp(`^00-${TRACE_ID}-`));
});

test("the upstream gets its own credential, never the agent's, and the agent never sees it", async () => {
  const agent = await gateway.mintKey();
  const result = await agent.call("look", { leaked: gateway.vars.NOTES_TOKEN }, { headers: { cookie: "session=1" } });
  const [call] = notes.ran(agent, "echo");
  assert.equal(call?.headers.authorization, `Bearer ${gateway.vars.NOTES_TOKEN}`);
  assertAbsent([call?.headers, call?.body], agent.token, "session=1");
  assertAbsent(assertOk(result), gateway.vars.NOTES_TOKEN);
});

test("a sensitive read is on record before the upstream is asked", async (t) => {
  const agent = await gateway.mintKey();
  const hold = notes.hold("echo");
  t.after(hold.release);
  const reading = assert.rejects(agent.call("peek", { id: "sealed-letter" }));
  await hold.reached();
  await gateway.restart();
  await reading;
  await agent.call("scoped");
  const rows = await gateway.audit({ key: agent.id, tool: "peek" });
  assert.partialDeepStrictEqual(rows, [{ outcome: "unknown", labels: { resource: "sealed-letter" } }]);
});

test("arguments are erased when their proposal ends, and results are never stored", async () => {
  const agent = await gateway.mintKey();
  const confirmed = await agent.propose("post", { text: "words to confirm" });
  const cancelled = await agent.propose("post", { text: "words to cancel" });
  assert.match(JSON.stringify(await storageOf(agent)), /words to confirm/);
  assertOk(await agent.confirm(confirmed));
  assertOk(await agent.call("cancel_proposal", { proposal_id: cancelled.proposal_id }));
  assertAbsent(await storageOf(agent), "words to", agent.token);
});

test("nothing that a caller chooses reaches a row or a log unscreened", async () => {
  const agent = await gateway.mintKey({ scopes: ["pii"] });
  const headers = { cookie: "session=crumbs" };
  await agent.call(
    "look",
    { id: "ana@example.com", text: "private words", url: "https://example.com/doc" },
    { headers },
  );
  await agent.call("look", { "+12025550142": true, [agent.token]: true });
  await agent.request("tools/call", { name: "bruno@example.com", arguments: {} });
  await carryOut(agent, "post", { text: "private words", card: "4111 1111 1111 1111" });

  const rows = await callsOf(agent, 5);
  await gateway.logLine({ request_id: rows[4].request_id });
  const values = [
    "ana@example.com",
    "bruno@example.com",
    "2025550142",
    "private words",
    "example.com/doc",
    "4111 1111",
  ];
  assertAbsent([rows, gateway.logs], ...values, "crumbs", agent.token, ...Object.values(gateway.vars));
  assert.deepEqual(await gateway.audit({ key: agent.id, "label.resource": "ana@example.com" }), [rows[0]]);
});

test("one log line locates each call", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  await agent.call("look", { id: "n2" }, TRACED);
  await agent.call("scoped");

  const line = await gateway.logLine({ key_id: agent.id, tool: "look" });
  assert.partialDeepStrictEqual(line, {
    request_id: callerOf(notes.ran(agent, "echo")[0]).request_id,
    trace_id: TRACE_ID,
    tenant: "acme",
    method: "tools/call",
    status: 200,
    outcome: "ok",
    labels: { resource: "n2" },
  });
  assert.ok(line.message && line.duration_ms >= 0, JSON.stringify(line));
  await gateway.logLine({ key_id: agent.id, tool: "scoped", outcome: "refused", code: "scope_missing" });
  assert.equal(gateway.logs.filter((each) => each.includes(line.request_id)).length, 1);
});

test("a request with a bad token is logged, without the token", async () => {
  await new Agent(`${gateway.url}/mcp`, { id: "", token: "slk_not-a-real-token" }).request("tools/list");
  await gateway.logLine({ status: 401 });
  assertAbsent(gateway.logs, "not-a-real-token");
});

test("filters narrow the audit, and combine", async () => {
  const [agent, other] = [await gateway.mintKey({ tenant: "north" }), await gateway.mintKey({ tenant: "south" })];
  await agent.call("look", { id: "f1" });
  await sleep(20);
  const between = new Date().toISOString();
  await sleep(20);
  await agent.call("get_note", { id: "f1" });
  await agent.call("scoped");
  await other.call("look", { id: "f1" });
  await Promise.all([callsOf(agent, 3), callsOf(other, 1)]);

  const found = async (filter: Record<string, string>) =>
    (await gateway.list("/admin/audit", filter)).filter((row) => !row.actor).map((row) => `${row.tenant} ${row.tool}`);
  assert.deepEqual(await found({ tenant: "south" }), ["south look"]);
  assert.deepEqual(await found({ tenant: "north", tool: "get_note" }), ["north get_note"]);
  assert.deepEqual(await found({ key: agent.id, outcome: "refused" }), ["north scoped"]);
  assert.deepEqual((await found({ "label.resource": "f1" })).sort(), ["north get_note", "north look", "south look"]);
  assert.deepEqual(await found({ key: agent.id, until: between }), ["north look"]);
  assert.deepEqual(await found({ key: agent.id, since: between }), ["north scoped", "north get_note"]);
});

test("a filter that is misspelt or malformed is an error, not a wider search", async () => {
  for (const query of ["tennant=north", "since=yesterday", "cursor=nonsense"]) {
    const reply = await gateway.admin("GET", `/admin/audit?${query}`);
    assert.ok([400, 422].includes(reply.status), `${query} gave ${reply.status}`);
  }
});

test("the audit comes newest first in pages of 50, which hold still as rows arrive", async () => {
  const agent = await gateway.mintKey();
  await atOnce(50, () => agent.call("look"));
  await atOnce(50, () => agent.call("look"));
  await callsOf(agent, 100);
  const page = async (more = "") => (await gateway.admin("GET", `/admin/audit?key=${agent.id}&tool=look${more}`)).body;

  const first = await page();
  await agent.call("look");
  await callsOf(agent, 101);
  const second = await page(`&cursor=${encodeURIComponent(first.next_cursor)}`);
  assert.equal(first.items.length, 50);
  assert.equal(second.next_cursor, null);
  const numbers = [...first.items, ...second.items].map((row) => row.seq);
  assert.deepEqual(
    numbers,
    Array.from({ length: 100 }, (_, index) => numbers[0] - index),
  );
});
