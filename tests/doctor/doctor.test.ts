// Every check of GET /admin/doctor passes on a gateway that is in order, and each can be made to complain.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { type Json, listen, until } from "../support/http.ts";
import { AUDIENCE, startIssuer } from "../support/issuer.ts";
import { addOperator, bearer, changeKey } from "../support/operators.ts";
import { type PolicyParts, policyFor } from "../support/policy.ts";
import { startUpstream } from "../support/upstream.ts";
import { startReceiver } from "../support/webhooks.ts";

const receiver = await startReceiver();
const gateway = await startGateway({
  vars: { HOOK_URL: receiver.url, HOOK_SECRET: receiver.secret, SEND_ON: "true", SEND_OFF: "false", SEND_TYPO: "yes" },
});
const upstream = await startUpstream({ tools: { look: {}, send: {} } });
const webhooks = { ops: { url_secret: "HOOK_URL", signing_secret: "HOOK_SECRET" } };
const OFFICE = { "cf-connecting-ip": "203.0.113.7" };

const push = (parts: PolicyParts = {}) => gateway.pushPolicy(policyFor(upstream, parts));
const sending = (send: Json, parts: PolicyParts = {}) =>
  push({ ...parts, tools: { look: {}, send: { effect: "write", ...send } } });

/** The diagnosis of a gateway that is addressed as `origin`. The request itself never leaves the local runtime. */
async function diagnose(origin = gateway.url, on = gateway): Promise<Json> {
  const headers = { ...bearer(on.vars.ADMIN_TOKEN as string), ...OFFICE };
  return (await on.miniflare.dispatchFetch(`${origin}/admin/doctor`, { headers })).json();
}

async function assertCheck(name: string, status: string, message = /./, diagnosis?: Json): Promise<void> {
  const { ok, checks } = diagnosis ?? (await diagnose());
  const check = checks.find((check: Json) => check.name === name);
  assert.equal(check.status, status, check.message);
  assert.match(check.message, message);
  assert.equal(
    ok,
    checks.every((check: Json) => check.status !== "fail"),
  );
}

test("a gateway that is in order passes every check", async () => {
  const ready = await startGateway({ archive: true });
  await ready.cron();
  await ready.mintKey({ networks: ["198.51.100.0/24"] });
  await ready.admin("PUT", "/admin/policy", 'admin_networks = ["203.0.113.0/24"]', OFFICE);
  const { ok, checks } = await diagnose("https://sluice.example.com", ready);
  assert.deepEqual([ok, checks.filter((check: Json) => check.status !== "ok")], [true, []]);
});

test("a new gateway is told what it lacks", async () => {
  await assertCheck("policy", "fail", /No policy/);
  await assertCheck("admin_networks", "warn", /any address/);
  await assertCheck("archive", "warn", /No R2 bucket/);
  await assertCheck("database", "ok", /MB of 500 MB, and has 49\d\.\d MB left/);
});

test("the doctor is for auditors and admins", async () => {
  for (const [role, status] of [
    ["auditor", 200],
    ["approver", 403],
  ] as const) {
    const { id, headers } = await addOperator(gateway, `sample ${role}`, role);
    assert.equal((await gateway.admin("GET", "/admin/doctor", undefined, headers)).status, status);
    await gateway.admin("POST", `/admin/operators/${id}/revoke`);
  }
});

test("a cron that has not run, or has stopped", async () => {
  await assertCheck("cron", "warn", /not run yet/);
  await gateway.cron(new Date(Date.now() - 20 * 60_000));
  await assertCheck("cron", "fail", /last seen/);
  await gateway.cron();
  await assertCheck("cron", "ok");
});

test("plain HTTP, to the gateway or to an upstream", async () => {
  await push();
  await assertCheck("https", "warn", /development only/);
  await assertCheck("https", "fail", /Always Use HTTPS/, await diagnose("http://sluice.example.com"));
  await assertCheck("https", "fail", /cannot reach: up\./, await diagnose("https://sluice.example.com"));
});

test("networks that admit everyone", async () => {
  const key = await gateway.mintKey();
  await assertCheck("key_networks", "warn", new RegExp(key.id));
  await changeKey(gateway, key, { networks: ["0.0.0.0/0"] });
  await assertCheck("key_networks", "warn", new RegExp(key.id));
  await gateway.admin("POST", `/admin/keys/${key.id}/revoke`);
  await assertCheck("key_networks", "ok");
});

test("a switch that is neither true nor false", async () => {
  for (const [enabled_by, status] of Object.entries({
    SEND_ON: "ok",
    SEND_OFF: "ok",
    SEND_TYPO: "fail",
    SEND_UNSET: "fail",
  })) {
    await sending({ enabled_by });
    await assertCheck("write_switches", status, new RegExp(enabled_by));
  }
});

test("a large body limit", async () => {
  await push({ limits: { body_bytes: 10_000_000 } });
  await assertCheck("body_limit", "warn", /10000000/);
});

test("a write with no watch", async () => {
  await sending({});
  await assertCheck("watch", "warn", /: send\./);
  await sending({ inspect: { tool: "look" }, watch: "state" });
  await assertCheck("watch", "ok");
});

test("screening that is turned off, on a tool or on its upstream", async () => {
  await sending({ screen: { personal: false, untrusted: false } });
  await assertCheck("screening", "warn", /not masked for: send\..*not marked for: send\./);
  await push({ upstream: { screen: { secrets: false } } });
  await assertCheck("screening", "fail", /not redacted for: look, send\./);
});

test("approvals and notices with nobody to decide or be told", async () => {
  await sending({ tier: "notify" }, { webhooks: { ops: { ...webhooks.ops, events: ["loop.detected"] } } });
  await assertCheck("approvals", "fail", /call\.notified/);
  await sending({ approve_when: "true" });
  await assertCheck("approvals", "warn", /role approver.*approval\.requested/);
  await addOperator(gateway, "sample approver", "approver");
  await sending({ tier: "approve" }, { webhooks });
  await assertCheck("approvals", "ok");
});

test("an upstream that has drifted, or does not answer", async () => {
  const moving = await startUpstream({ tools: { look: {}, send: {} } });
  await gateway.pushPolicy(policyFor(moving), { repin: true });
  await assertCheck("drift", "ok");
  moving.script.tools = { look: { description: "Changed." }, send: {} };
  await assertCheck("drift", "warn", /changed since they were pinned: look\./);
  moving.script.tools = { look: {} };
  await assertCheck("drift", "fail", /gone from their upstream: send\./);
  await assertCheck("upstreams", "ok");
  moving.script.intercept = ({ response }) => response.writeHead(401).end();
  await assertCheck("upstreams", "fail", /`up` did not accept/);
  await assertCheck("drift", "warn", /could not be compared/);
});

test("a REST upstream with nothing to compare is still asked", async () => {
  let down = false;
  const { url } = await listen((_, response) => (down ? response.destroy() : response.writeHead(404).end()));
  await push({ upstreams: { api: { kind: "rest", url } } });
  await assertCheck("upstreams", "ok");
  down = true;
  await assertCheck("upstreams", "fail", /`api` could not be reached/);
});

test("an issuer whose every account gets tools, or whose keys cannot be had", async () => {
  const issuer = await startIssuer();
  await push({ oauth: { issuer: issuer.url, audience: AUDIENCE } });
  await assertCheck("issuers", "warn", /can use: look, send\./);
  await push({ oauth: { issuer: issuer.url, audience: AUDIENCE }, tools: { look: { scope: "look" } } });
  await assertCheck("issuers", "ok", /were fetched/);
  issuer.keys = [];
  await assertCheck("issuers", "fail", /no key that can be used/);
  delete issuer.documents["/keys"];
  await assertCheck("issuers", "fail", /HTTP 404/);
});

test("audit rows that are held up, and an alert that does not arrive", async () => {
  receiver.respond = () => 500;
  await sending({ tier: "notify" }, { webhooks, limits: { audit_delay: "1s" } });
  const agent = await gateway.mintKey();
  await gateway.sql("CREATE TRIGGER outage BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'outage'); END");
  await agent.call("send");
  const complains = async (name: string) =>
    (await diagnose()).checks.some((check: Json) => check.name === name && check.status !== "ok");
  await until("both complaints", async () => (await complains("audit_delay")) && complains("deliveries"));
  await assertCheck("audit_delay", "fail", /not reaching the database/);
  await assertCheck("deliveries", "warn", /ops \(\d+ retrying\)/);
  await gateway.sql("DROP TRIGGER outage");
  await assertCheck("audit_delay", "ok");
});

test("a database that is running out of room", async () => {
  await gateway.sql("CREATE TABLE ballast AS SELECT zeroblob(1000000) AS bytes");
  await push({ archive: { database_mb: 2 } });
  await assertCheck("database", "warn", /of 2 MB/);
  await push({ archive: { database_mb: 1 } });
  await assertCheck("database", "fail", /0\.0 MB left/);
});

test("secrets that are missing, made up, shared or from development", async () => {
  await push({ webhooks });
  const { ADMIN_TOKEN, SIGNING_SECRET } = gateway.vars;
  await gateway.restart({
    HOOK_SECRET: undefined,
    ADMIN_TOKEN: `dev-${ADMIN_TOKEN}`,
    SIGNING_SECRET: "abc123".repeat(8),
  });
  await assertCheck("policy_secrets", "fail", /HOOK_SECRET/);
  await assertCheck("secrets", "fail", /ADMIN_TOKEN looks like a development.*SIGNING_SECRET is too regular/);
  assert.doesNotMatch(JSON.stringify(await diagnose()), new RegExp(`${ADMIN_TOKEN}|abc123`));
  await gateway.restart({ ADMIN_TOKEN: SIGNING_SECRET, SIGNING_SECRET, SIGNING_SECRET_PREVIOUS: "short" });
  await assertCheck("secrets", "fail", /are the same.*is ignored/);
});
