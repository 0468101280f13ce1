// Each page of the console in Chromium, first on a new gateway and then on one in use.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser } from "../support/browser.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { assertOk } from "../support/results.ts";
import { assertFitsWidth, openAs, press, textOn } from "./visitor.ts";

const TOOLS = `[terms]\nversion = "2027-01"\ntext = "Be careful."
${notesTool("get_note", "read", 'labels = { note = "args.id" }')}
${echoTool("wire", "write", 'tier = "approve"')}`;

const notes = await startNotes();
const gateway = await startGateway();
const page = await openAs(await startBrowser(), gateway.vars.ADMIN_TOKEN ?? "", `${gateway.url}/console`);
const complaints: string[] = [];
page.on("console", (message) => complaints.push(message.text()));

async function follow(name: string | RegExp): Promise<string> {
  await Promise.all([page.waitForEvent("load"), page.getByRole("link", { name, exact: true }).first().click()]);
  return textOn(page);
}

async function consentingKey(name: string) {
  const agent = await gateway.mintKey({ name });
  assertOk(await agent.call("confirm_terms", { version: "2027-01" }, { headers: { "user-agent": "<b>client</b>" } }));
  return agent;
}

test("on a new gateway every page says what is missing, in its own style and within the CSP", async () => {
  assert.match(await follow("Overview"), /no policy yet.*Nothing is waiting.*No calls in this period/s);
  assert.match(await follow("Approvals"), /No proposals/);
  assert.match(await follow("Keys"), /no keys yet/);
  assert.match(await follow("Policy"), /No policy has been pushed/);
  assert.match(await follow("Deliveries"), /No failed deliveries/);
  assert.match(await follow("Consents"), /no terms/);
  assert.equal(await page.evaluate("getComputedStyle(document.querySelector('main')).display"), "grid");
  assert.deepEqual(complaints, []);
});

test("the policy page shows what a version changed, and restores an earlier one", async () => {
  await gateway.pushPolicy(notes.policy(TOOLS));
  await gateway.pushPolicy(notes.policy(`# <b>second</b>\n${TOOLS}`));
  assert.match(await follow("Policy"), /Policy version 2.*wire\s+notes\s+Write\s+Approve/s);
  assert.deepEqual(await page.locator(".added bdi, .removed bdi").allInnerTexts(), ["# <b>second</b>"]);

  await follow(/Version 1/);
  await page.getByText("Restore this version").click();
  await press(page, "Restore");
  assert.match(await textOn(page), /Policy version 3.*restores 1/s);
  assert.doesNotMatch((await gateway.admin("GET", "/admin/policy")).body.source, /second/);
});

test("the overview puts waiting approvals first, and plots the traffic", async () => {
  const agent = await consentingKey("overview agent");
  const proposal = await agent.propose("wire");
  await agent.call("get_note", { id: "missing" });
  await gateway.audit({ key: agent.id, outcome: "error" });

  assert.match(await follow("Overview"), /^Waiting for approval\s+wire.*overview agent.*Traffic/s);
  const { calls } = (await gateway.admin("GET", "/admin/metrics")).body;
  assert.equal(
    await page
      .getByRole("img", { name: `Calls: ${calls} in all` })
      .locator("g")
      .count(),
    24,
  );
  assert.equal(await page.locator("figure svg").count(), 4);
  await follow("30 days");
  assert.equal(
    await page
      .getByRole("img", { name: `Calls: ${calls} in all` })
      .locator("g")
      .count(),
    30,
  );
  await follow("Review");
  assert.equal(page.url(), proposal.approval_url);
});

test("the audit is searched by its form, a page at a time", async () => {
  const agent = await consentingKey("audited agent");
  for (let call = 0; call < 60; call++) await agent.call("get_note", { id: call < 55 ? "common" : "<i>rare</i>" });
  await gateway.audit({ key: agent.id, tool: "get_note" }, 60);
  const search = async (label: string, value: string) => {
    await page.getByRole("search").getByLabel(label).fill(value);
    await press(page, "Search");
    return page.locator("tbody tr").count();
  };

  await follow("Audit");
  assert.equal(await search("Label", "note=common"), 50);
  await follow("Older");
  assert.equal(await page.getByRole("link", { name: "audited agent" }).count(), 5);
  assert.equal(await search("Label", "note=<i>rare</i>"), 5);
  assert.equal(await search("From", "2999-01-01T00:00"), 0);
  assert.equal(await search("From", "2020-01-01T00:00"), 5);
  await search("Label", "note");
  assert.match(await page.getByRole("alert").innerText(), /name=value/);
});

test("a key shows its use, and revoking it stops its next call", async () => {
  const agent = await consentingKey("<u>doomed</u>");
  await gateway.audit({ key: agent.id, tool: "confirm_terms" });
  assert.match(await follow("Keys"), /<u>doomed<\/u>\s+key_\w+\s+None\s+Active\s+1\s+\d+ s ago/);
  await follow("<u>doomed</u>");
  await page.getByText("Revoke this key").click();
  await press(page, "Revoke");
  assert.match(await textOn(page), /Status\s+Revoked/);
  assert.equal((await agent.request("tools/list")).status, 401);
});

test("consents and failed deliveries are listed, with outside text as text", async () => {
  const agent = await consentingKey("consenting agent");
  await until("the consent", async () => (await gateway.list("/admin/consents", { key: agent.id })).length);
  assert.match(await follow("Consents"), /consenting agent\s+2027-01.*<b>client<\/b>/);

  const delivery = ["msg_1", "ops", "loop.detected", agent.id, new Date().toISOString(), "abandoned", 9, "<HTTP 500>"];
  await gateway.sql("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", ...delivery);
  assert.match(await follow("Deliveries"), /loop\.detected.*ops\s+consenting agent\s+Abandoned\s+9\s+<HTTP 500>/s);
  assert.match(await follow("Retrying"), /No failed deliveries/);
});

test("every page fits a phone", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  for (const name of ["Overview", "Approvals", "Audit", "Keys", "Policy", "Deliveries", "Consents"]) {
    await follow(name);
    await assertFitsWidth(page);
  }
});

test("a mistaken address gets a page that names the cause", async () => {
  const mistakes = [
    ["/console/keys/nobody", 404, /no such key/],
    ["/console/policy/99", 404, /no such version/],
    ["/approve/nothing", 404, /no such proposal/],
    ["/console/audit?since=soon", 422, /not a time/],
    ["/console/consents?cursor=x", 422, /cursor/],
  ] as const;
  for (const [path, status, cause] of mistakes) {
    assert.equal((await page.goto(gateway.url + path))?.status(), status, path);
    assert.match(await page.getByRole("alert").innerText(), cause);
  }
});
