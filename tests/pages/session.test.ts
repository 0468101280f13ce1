// Signing in, and what keeps everyone else out of the pages.

import assert from "node:assert/strict";
import { createHmac, hash } from "node:crypto";
import { test } from "node:test";
import { startBrowser } from "../support/browser.ts";
import { startGateway } from "../support/gateway.ts";
import { listen } from "../support/http.ts";
import { echoTool, startNotes } from "../support/notes.ts";
import { addOperator, bearer } from "../support/operators.ts";
import { assertAbsent, statusOf } from "../support/outcomes.ts";
import { openAs, press, SESSION_COOKIE, SIGN_IN, textOn, Visitor } from "./visitor.ts";

const RECORD = ["audit", "keys", "policy", "deliveries", "consents"].map((page) => `/console/${page}`);

const notes = await startNotes();
const policy = notes.policy(echoTool("wire", "write", 'tier = "approve"'));
const gateway = await startGateway({ policy });
const approver = await addOperator(gateway, "an approver", "approver");
const auditor = await addOperator(gateway, "an auditor", "auditor");
const browser = await startBrowser();

async function waiting() {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("wire", { memo: "for approvers only" });
  const assertUndecided = async () => assert.equal(await statusOf(agent, proposal), "awaiting_approval");
  return { agent, path: `/approve/${proposal.proposal_id}`, assertUndecided };
}

test("the cookie is HttpOnly, Secure, SameSite and short-lived, and works on both loopback names", async () => {
  for (const url of [gateway.url, gateway.url.replace("127.0.0.1", "localhost")]) {
    const page = await openAs(browser, approver.token, `${url}/console`);
    assert.match(await textOn(page), /Waiting for approval/);
    const cookie = (await page.context().cookies()).find(({ name }) => name === SESSION_COOKIE);
    assert.ok(cookie);
    assert.partialDeepStrictEqual(cookie, { httpOnly: true, secure: true, sameSite: "Lax" });
    assert.ok(cookie.expires <= Date.now() / 1000 + 7201);
    await press(page, "Sign out");
    assert.equal(page.url(), url + SIGN_IN);
  }
  assert.equal((await gateway.audit({ tool: "operator.sign_in" }))[0].actor, approver.name);
});

test("an approval URL alone says nothing, not even whether the proposal exists", async () => {
  const { agent, path } = await waiting();
  const absent = path.replace(/.{8}$/, "00000000");
  for (const headers of [{}, bearer(agent.token)]) {
    for (const address of [path, absent, `${path}/contents`]) {
      const { status, headers: reply, text } = await new Visitor(gateway, headers).get(address);
      assert.deepEqual(
        [status, reply.get("location"), text],
        [303, `${SIGN_IN}?next=${encodeURIComponent(address)}`, ""],
      );
    }
  }
});

test("only an operator's token signs in, and only a session's own cookie keeps it", async () => {
  const visitor = new Visitor(gateway);
  for (const token of [(await gateway.mintKey()).token, "", `${approver.token}0`]) {
    assert.equal((await visitor.signIn(token)).status, 401);
    assert.ok(!visitor.cookies.has(SESSION_COOKIE));
  }
  assert.equal((await visitor.signIn(` ${approver.token}\n`)).status, 303);
  assert.equal((await visitor.get("/admin/proposals")).status, 401);

  const [payload = "", signature] = visitor.cookies.get(SESSION_COOKIE)?.split(".") ?? [];
  const promoted = { ...JSON.parse(Buffer.from(payload, "base64url").toString()), operator_id: null };
  const edited = `${Buffer.from(JSON.stringify(promoted)).toString("base64url")}.${signature}`;
  for (const value of [edited, await visitor.formToken(), approver.token]) {
    visitor.cookies.set(SESSION_COOKIE, value);
    assert.equal((await visitor.get("/console")).status, 303);
  }
});

test("the gateway ends a session at its expiry, whatever the browser keeps", async () => {
  const { ADMIN_TOKEN = "", SIGNING_SECRET = "" } = gateway.vars;
  const visitor = new Visitor(gateway);
  for (const [ms, status] of [
    [60_000, 200],
    [-1, 303],
  ] as const) {
    // Sealed as the gateway would have, two hours earlier: the purpose's byte, then each part after its length.
    const session = { id: "aged", operator_id: null, expires_at: new Date(Date.now() + ms) };
    const payload = Buffer.from(JSON.stringify(session)).toString("base64url");
    const mac = createHmac("sha256", SIGNING_SECRET).update(Buffer.of(8));
    for (const part of [hash("sha256", ADMIN_TOKEN), payload]) mac.update(Buffer.of(0, 0, 0, part.length)).update(part);
    visitor.cookies.set(SESSION_COOKIE, `${payload}.${mac.digest("base64url")}`);
    assert.equal((await visitor.get("/console")).status, status);
  }
});

test("signing in leads only to one of these pages", async () => {
  const leadsTo = async (next: string) =>
    (await new Visitor(gateway).signIn(approver.token, { next })).headers.get("location");
  assert.equal(await leadsTo("/console/audit?tool=a.b&label=x%3Dy"), "/console/audit?tool=a.b&label=x%3Dy");
  const elsewhere = ["https://example.com", "//example.com", "/\\example.com", "/console/..//example.com"];
  for (const next of [...elsewhere, "/console@example.com", "/console?\r\nx: y", "/admin/keys"]) {
    assert.equal(await leadsTo(next), "/console", next);
  }
});

test("a form counts only with its session's token and from this origin", async () => {
  const { agent, path, assertUndecided } = await waiting();
  const [visitor, other] = [await Visitor.signedIn(gateway), await Visitor.signedIn(gateway)];
  const [csrf, foreign] = [await visitor.formToken(), await other.formToken()];
  const origins: Record<string, string>[] = [{}, { origin: "null" }, { origin: "https://example.com" }];
  for (const action of [path, `/console/keys/${agent.id}/revoke`, "/console/policy/1/restore", "/console/sign-out"]) {
    for (const wrong of ["", "x", foreign]) {
      assert.equal((await visitor.post(action, { csrf: wrong, decision: "approve" })).status, 403, action);
    }
    for (const headers of origins) {
      assert.equal((await visitor.post(action, { csrf, decision: "approve" }, headers)).status, 403, action);
    }
    await visitor.get(`${action}?${new URLSearchParams({ csrf, decision: "approve" })}`);
  }
  assert.equal((await new Visitor(gateway).post(path, { csrf, decision: "approve" })).status, 401);
  assert.equal((await visitor.post(path, { csrf })).status, 422);
  await assertUndecided();
  assert.equal((await visitor.post(path, { csrf, decision: "approve" })).status, 303);
});

test("the sign-in form counts only in the browser that was shown it", async () => {
  const [visitor, other] = [new Visitor(gateway), new Visitor(gateway)];
  const fields = { csrf: await visitor.formToken(SIGN_IN), token: approver.token };
  assert.equal((await other.post(SIGN_IN, fields)).status, 403);
  assert.equal((await visitor.post(SIGN_IN, fields, { origin: "https://example.com" })).status, 403);
  assert.equal((await visitor.post(SIGN_IN, fields)).status, 303);
});

test("every reply forbids script, framing, outside assets and caching", async () => {
  const { path } = await waiting();
  for (const visitor of [await Visitor.signedIn(gateway), new Visitor(gateway)]) {
    for (const address of [SIGN_IN, path, `${path}/contents`, "/console", "/console/nothing", ...RECORD]) {
      const { headers } = await visitor.get(address);
      const csp = headers.get("content-security-policy") ?? "";
      assert.match(csp, /^default-src 'none';.*form-action 'self'.*frame-ancestors 'none'/, address);
      assertAbsent(csp, "script-src", "unsafe", "http", "*");
      assert.deepEqual([headers.get("cache-control"), headers.get("x-content-type-options")], ["no-store", "nosniff"]);
    }
  }
});

test("another site cannot show the approval page in a frame", async () => {
  const { path } = await waiting();
  const page = await openAs(browser, approver.token, gateway.url + path);
  const site = await listen((_, response) => {
    response.writeHead(200, { "content-type": "text/html" }).end(`<iframe src="${gateway.url}${path}"></iframe>`);
  });
  await page.goto(site.url);
  assert.match(page.frames()[1]?.url() ?? "", /^chrome-error:/);
});

test("an approver sees no record, an auditor no arguments, and only an admin changes settings", async () => {
  const { agent, path, assertUndecided } = await waiting();
  const approving = await Visitor.signedIn(gateway, approver.token);
  const auditing = await Visitor.signedIn(gateway, auditor.token);
  for (const address of [...RECORD, `/console/keys/${agent.id}`]) {
    assert.deepEqual(
      [(await approving.get(address)).status, (await auditing.get(address)).status],
      [403, 200],
      address,
    );
  }
  assertAbsent((await approving.get("/console")).text, "Traffic", ...RECORD);
  for (const address of [path, `${path}/contents`]) {
    assert.deepEqual([(await approving.get(address)).status, (await auditing.get(address)).status], [200, 403]);
  }
  assert.equal((await auditing.post(path, { csrf: await auditing.formToken(), decision: "deny" })).status, 403);
  for (const visitor of [approving, auditing]) {
    for (const action of [`/console/keys/${agent.id}/revoke`, "/console/policy/1/restore"]) {
      assert.equal((await visitor.post(action, { csrf: await visitor.formToken() })).status, 403, action);
    }
  }
  await assertUndecided();
});

test("revoking an operator ends their session, even with the page open", async () => {
  const { path, assertUndecided } = await waiting();
  const leaver = await addOperator(gateway, "a leaver", "approver");
  const page = await openAs(browser, leaver.token, gateway.url + path);
  await gateway.admin("POST", `/admin/operators/${leaver.id}/revoke`);
  await press(page, "Approve");
  assert.match(await textOn(page), /signed out, so nothing was done/);
  await assertUndecided();
});

test("signing out ends the session for a copy of its cookie too, and no other session", async () => {
  const [visitor, other] = [await Visitor.signedIn(gateway), await Visitor.signedIn(gateway)];
  const copy = new Visitor(gateway);
  copy.cookies.set(SESSION_COOKIE, visitor.cookies.get(SESSION_COOKIE) ?? "");
  assert.equal((await copy.get("/console")).status, 200);
  await visitor.post("/console/sign-out", { csrf: await visitor.formToken() });
  assert.deepEqual([(await copy.get("/console")).status, (await other.get("/console")).status], [303, 200]);
});

test("a session outlives a restart, but not a change of ADMIN_TOKEN", async () => {
  const visitor = await Visitor.signedIn(gateway);
  await gateway.restart();
  assert.equal((await visitor.get("/console")).status, 200);
  await gateway.restart({ ADMIN_TOKEN: crypto.randomUUID() });
  assert.equal((await visitor.get("/console")).status, 303);
});

test("admin_networks applies to sessions and to signing in", async () => {
  const visitor = await Visitor.signedIn(gateway);
  const [inside, outside] = [{ "cf-connecting-ip": "203.0.113.7" }, { "cf-connecting-ip": "198.51.100.7" }];
  await gateway.admin("PUT", "/admin/policy", `admin_networks = ["203.0.113.0/24"]\n${policy}`, inside);
  assert.equal((await visitor.get("/console", inside)).status, 200);
  assert.equal((await visitor.get("/console", outside)).status, 403);
  assert.equal((await new Visitor(gateway, outside).get(SIGN_IN)).status, 403);
});
