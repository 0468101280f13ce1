// What replacing each secret does to tokens, handles, proposals and chains.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { AUDIENCE, startIssuer } from "../support/issuer.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { addOperator, bearer } from "../support/operators.ts";
import { assertOk, assertRefused, dataOf } from "../support/results.ts";
import { daysFromNow, exported, LOOKUP, lookUp, signature, verify } from "./chains.ts";

const fresh = () => randomBytes(32).toString("hex");
const notes = await startNotes({ dial: {} });
notes.fields.contact = { email: "ana@example.com" };
const issuer = await startIssuer();
const gateway = await startGateway({
  archive: true,
  vars: { NOTES_TOKEN: fresh() },
  policy: notes.policy(
    `auth = { bearer = "NOTES_TOKEN" }
    [oauth]\nissuer = "${issuer.url}"\naudience = "${AUDIENCE}"
    [terms]\nversion = "1"\ntext = "Sample terms."` +
      LOOKUP +
      notesTool("get_note", "read") +
      notesTool("dial", "write", 'tier = "auto"\nidempotent = true\nrestore = ["$.to"]') +
      echoTool("post", "write", 'tier = "auto"') +
      echoTool("edit", "write"),
  ),
});
const [agent, rotated] = [await gateway.mintKey(), await gateway.mintKey()];
const subject = new Agent(agent.url, { id: "", token: await issuer.sign() });
const operator = await addOperator(gateway, "sample operator", "auditor");
const original = gateway.vars.SIGNING_SECRET as string;
let renewed: Agent;

const status = async (caller: Agent) => (await caller.request("tools/list")).status;
const operatorStatus = async (headers = operator.headers) =>
  (await gateway.admin("GET", "/admin/keys", undefined, headers)).status;
const stored = (key: Agent) => gateway.sql("SELECT seq FROM audit WHERE key_id = ?", key.id);
const mask = async () => dataOf(await agent.call("get_note", { id: "contact" })).email;

test("with the old secret as SIGNING_SECRET_PREVIOUS, only handles are lost", async () => {
  assertOk(await agent.call("confirm_terms", { version: "1" }));
  const oldMask = await mask();
  assertOk(await agent.call("dial", { to: oldMask }));
  await verify(gateway, agent);
  await gateway.cron(daysFromNow(92));
  assertOk(await agent.call("post", { text: "once" }));
  const proposal = await agent.propose("edit");

  await gateway.restart({ SIGNING_SECRET: fresh(), SIGNING_SECRET_PREVIOUS: `${fresh()} ${original}` });
  assert.deepEqual([await status(agent), await status(subject), await operatorStatus()], [200, 200, 200]);
  assertRefused(await agent.call("post", { text: "once" }), "duplicate_write");
  assertOk(await agent.confirm(proposal));
  assertRefused(await agent.call("dial", { to: oldMask }), "masked_argument");
  assert.notEqual(await mask(), oldMask);
  assertOk(await agent.call("dial", { to: await mask() }));

  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 12 });
  assert.deepEqual(await verify(gateway, agent, "consents"), { ok: true, rows: 1 });
  await gateway.cron(daysFromNow(92));
  assert.deepEqual(await stored(agent), []);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 12 });
  renewed = new Agent(agent.url, (await gateway.admin("POST", `/admin/keys/${rotated.id}/rotate`)).body);
});

test("a signing secret that has leaked makes no token that opens a key", async () => {
  const signed = Buffer.concat([Buffer.from(agent.id.replace("key_", ""), "hex"), randomBytes(32)]);
  const token = `slk_${signed.toString("hex")}${signature(original, 1, [signed]).slice(0, 32)}`;
  const reply = await new Agent(agent.url, { id: agent.id, token }).request("tools/list");
  // This message is the object's, so the token did get past the edge.
  assert.deepEqual([reply.status, /is not valid/.test(reply.error.message)], [401, true]);
});

test("a new ADMIN_TOKEN or upstream secret replaces the old one, and changes nothing else", async () => {
  const old = bearer(gateway.vars.ADMIN_TOKEN as string);
  await gateway.restart({ ADMIN_TOKEN: fresh(), NOTES_TOKEN: fresh() });
  assert.deepEqual([await operatorStatus(old), await operatorStatus(), await status(agent)], [401, 200, 200]);
  await lookUp(agent, 1);
  assert.equal(notes.calls("echo").at(-1)?.headers.authorization, `Bearer ${gateway.vars.NOTES_TOKEN}`);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 13 });
});

test("once the old secret is dropped, its tokens stop and its rows can be read but not verified", async () => {
  await gateway.restart({ SIGNING_SECRET_PREVIOUS: undefined });
  assert.deepEqual([await status(agent), await operatorStatus()], [401, 401]);
  assert.deepEqual([await status(renewed), await status(subject)], [200, 200]);
  for (const table of ["audit", "consents"]) assert.equal((await verify(gateway, agent, table)).broken_at, 1);
  assert.equal((await exported(gateway, agent)).length, 13);
  await gateway.cron(daysFromNow(92));
  assert.deepEqual(await stored(agent), [], "its last checkpoint is under the new secret");

  await gateway.restart({ SIGNING_SECRET_PREVIOUS: original });
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 13 });
});

test("archiving stops for a chain whose last checkpoint is under a secret that is gone", async () => {
  await gateway.restart({ SIGNING_SECRET: fresh() });
  await lookUp(agent, 1);
  await verify(gateway, agent);
  await gateway.cron(daysFromNow(92));
  assert.deepEqual(await stored(agent), [{ seq: 14 }]);
});

test("a console session lasts while its signing secret is known, and ends with ADMIN_TOKEN", async () => {
  const { SIGNING_SECRET: signedUnder, ADMIN_TOKEN: adminToken } = gateway.vars;
  const { token } = await addOperator(gateway, "sample visitor", "admin");
  const cookieOf = (response: Response) => response.headers.get("set-cookie")?.replace(/;.*/, "") ?? "";
  const page = await fetch(`${gateway.url}/console/sign-in`);
  const csrf = /name="csrf" value="([^"]+)"/.exec(await page.text())?.[1] ?? "";
  const signedIn = await fetch(page.url, {
    method: "POST",
    headers: { cookie: cookieOf(page), origin: gateway.url },
    body: new URLSearchParams({ csrf, token }),
    redirect: "manual",
  });
  const lastsAfter = async (vars: Record<string, string | undefined>) => {
    await gateway.restart(vars);
    return (await fetch(`${gateway.url}/console`, { headers: { cookie: cookieOf(signedIn) }, redirect: "manual" })).ok;
  };
  assert.equal(await lastsAfter({ SIGNING_SECRET: fresh(), SIGNING_SECRET_PREVIOUS: signedUnder }), true);
  assert.equal(await lastsAfter({ ADMIN_TOKEN: fresh() }), false);
  assert.equal(await lastsAfter({ ADMIN_TOKEN: adminToken, SIGNING_SECRET_PREVIOUS: undefined }), false);
});
