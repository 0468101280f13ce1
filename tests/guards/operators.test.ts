// Who may use the operators' routes, and for what.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, until } from "../support/http.ts";
import { echoTool, startNotes } from "../support/notes.ts";
import { addOperator, bearer, decide } from "../support/operators.ts";
import { assertAbsent, statusOf } from "../support/outcomes.ts";
import { assertOk, assertRefused } from "../support/results.ts";

const notes = await startNotes();
const POLICY = notes.policy(
  echoTool("wire", "write", 'tier = "approve"') + echoTool("find", "read", 'labels = { q = "args.q" }'),
);
const gateway = await startGateway({ policy: POLICY });
const agent = await gateway.mintKey();
const spare = await gateway.mintKey();
const bystander = await addOperator(gateway, "bystander", "auditor");

type Route = [method: string, path: string, body?: Json];

const READS = ["audit", `audit/verify?key=${agent.id}`, "consents", "keys", "policy", "deliveries", "metrics"].map(
  (path): Route => ["GET", `/admin/${path}`],
);
const CHANGES: Route[] = [
  ["PUT", "/admin/policy", POLICY],
  ["POST", "/admin/policy/versions/1/restore"],
  ["POST", "/admin/keys", { name: "another", scopes: [] }],
  ["PATCH", `/admin/keys/${spare.id}`, { scopes: ["all"] }],
  ["POST", `/admin/keys/${spare.id}/rotate`],
  ["POST", `/admin/keys/${spare.id}/revoke`],
  ["POST", "/admin/operators", { name: "another", role: "admin" }],
  ["POST", `/admin/operators/${bystander.id}/revoke`],
];

async function assertAll(routes: Route[], headers: Record<string, string>, ...statuses: number[]): Promise<void> {
  for (const [method, path, body] of routes) {
    const reply = await gateway.admin(method, path, body, headers);
    assert.ok(statuses.includes(reply.status), `${method} ${path} gave ${reply.status}: ${reply.text}`);
  }
}

test("no route opens without an operator's token", async () => {
  const lists: Route[] = ["proposals", "operators", "doctor"].map((path) => ["GET", `/admin/${path}`]);
  for (const token of [
    "",
    "slo_guess",
    agent.token,
    `${gateway.vars.ADMIN_TOKEN}x`,
    `${gateway.vars.SIGNING_SECRET}`,
  ]) {
    await assertAll([...READS, ...lists, ...CHANGES], bearer(token), 401);
  }
});

test("an auditor reads, and neither decides nor changes", async () => {
  const auditor = await addOperator(gateway, "auditor", "auditor");
  await assertAll(READS, auditor.headers, 200);
  await assertAll(CHANGES, auditor.headers, 403);
  const proposal = await agent.propose("wire", { for: "auditor" });
  assert.equal((await decide(gateway, proposal, "approve", { by: auditor })).status, 403);
  assert.equal((await decide(gateway, proposal, "deny", { by: auditor })).status, 403);
  assert.equal(await statusOf(agent, proposal), "awaiting_approval");
});

test("an approver decides, and changes nothing else", async () => {
  const approver = await addOperator(gateway, "approver", "approver");
  await assertAll([["GET", "/admin/proposals"]], approver.headers, 200);
  await assertAll(CHANGES, approver.headers, 403);
  const proposal = await agent.propose("wire", { for: "approver" });
  assert.equal((await decide(gateway, proposal, "approve", { by: approver })).status, 200);
});

test("an admin does everything, and each change is audited under their name", async () => {
  const admin = await addOperator(gateway, "the night admin", "admin");
  await assertAll([...READS, ...CHANGES], admin.headers, 200, 201);
  await until("a row for each change", async () => {
    const rows = await gateway.list("/admin/audit");
    return rows.filter((row) => row.actor?.includes(admin.name)).length === CHANGES.length;
  });
});

test("an operator's token is shown once, opens no tool, and ends when it is revoked", async () => {
  const operator = await addOperator(gateway, "leaving", "admin");
  assert.match(operator.token, /^slo_/);
  assertAbsent(await gateway.list("/admin/operators"), operator.token.slice(-20));
  assert.equal((await new Agent(agent.url, operator).request("tools/list")).status, 401);

  assert.equal((await gateway.admin("POST", `/admin/operators/${operator.id}/revoke`)).status, 200);
  await assertAll(READS, operator.headers, 401);
});

test("a role that does not exist is turned away", async () => {
  await assertAll([["POST", "/admin/operators", { name: "someone", role: "owner" }]], {}, 400, 422);
});

test("SQL in any field is only text", async () => {
  const sql = "x' OR '1'='1'; DROP TABLE audit; --";
  const key = await gateway.mintKey({ name: sql, tenant: sql });
  assertOk(await key.call("find", { q: sql }));
  assertRefused(await key.confirm({ proposal_id: sql }), "proposal_not_found");
  assert.equal((await decide(gateway, { proposal_id: encodeURIComponent(sql) }, "approve")).status, 404);

  const rows = await gateway.audit({ tenant: sql, "label.q": sql });
  assert.deepEqual(
    rows.map((row) => [row.key_id, row.labels.q]),
    [[key.id, sql]],
  );
  for (const filter of ["key", "tool", "outcome", "since", "until", "cursor", `label.${sql}`, 'label.q"']) {
    const reply = await gateway.admin("GET", `/admin/audit?${new URLSearchParams({ [filter]: sql })}`);
    assert.ok([400, 422].includes(reply.status) || reply.body.items?.length === 0, `${filter}: ${reply.text}`);
  }
});
