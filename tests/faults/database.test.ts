// D1 fails and comes back. With its tables renamed, every statement on them fails as in an outage.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventOf, startAlerts } from "../support/alerts.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { callerOf, echoTool, startNotes } from "../support/notes.ts";
import { atOnce } from "../support/outcomes.ts";
import { assertOk, assertRefused, refusalCode } from "../support/results.ts";

test("in an outage reads go on and writes stop, and afterwards every row arrives exactly once", async () => {
  const [notes, alerts] = [await startNotes(), await startAlerts()];
  const tools = [echoTool("read", "read"), echoTool("post", "write", 'tier = "auto"'), echoTool("send", "write")];
  const policy = notes.policy(tools.join("") + alerts.table(), { audit_delay: "2s" });
  const gateway = await startGateway({ policy, vars: alerts.vars });
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("send");
  const before = await gateway.audit({ key: agent.id }, 2);
  const rename = async (from: string, to: string) => {
    for (const table of ["audit", "policies"]) await gateway.sql(`ALTER TABLE ${table}${from} RENAME TO ${table}${to}`);
  };
  let calls = 0;
  const call = (tool: string, args: object = { n: calls }) => {
    calls += 1;
    return agent.call(tool, args);
  };

  await rename("", "_away");
  await until("writes to be refused", async () => {
    assertOk(await call("read"));
    return refusalCode(await call("post")) === "policy_unavailable";
  });
  const sent = notes.calls().length;
  assertRefused(await call("confirm_change", { proposal_id: proposal.proposal_id }), "policy_unavailable");
  assert.equal(notes.calls().length, sent);
  assert.ok((await alerts.receiver.next(eventOf(agent, "audit.delayed"))).body.data.rows > 0);
  await gateway.evict(agent.id);
  (await atOnce(50, () => call("read"))).forEach(assertOk);
  assert.equal((await gateway.sql("SELECT seq FROM audit_away WHERE key_id = ?", agent.id)).length, before.length);

  await rename("_away", "");
  await until(
    "writes to be taken",
    async () => !(await call("confirm_change", { proposal_id: proposal.proposal_id })).isError,
  );
  const rows = await gateway.audit({ key: agent.id }, before.length + calls);
  assert.equal(new Set(rows.map((row) => row.request_id)).size, rows.length);
  assert.equal(rows.length, before.length + calls);
  const succeeded = rows.slice(before.length).filter((row) => row.outcome === "ok");
  assert.deepEqual(
    new Set(succeeded.map((row) => row.request_id)),
    new Set(notes.calls().map((ran) => callerOf(ran).request_id)),
  );
  assert.equal((await gateway.admin("GET", `/admin/audit/verify?key=${agent.id}`)).body.ok, true);
});
