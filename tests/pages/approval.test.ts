// The approval page in Chromium: a person sees exactly what would be sent, and decides once.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startBrowser } from "../support/browser.ts";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { addOperator } from "../support/operators.ts";
import { statusOf } from "../support/outcomes.ts";
import { assertOk, assertRefused } from "../support/results.ts";
import { assertFitsWidth, openAs, press, textOn } from "./visitor.ts";

const INSPECTED = `tier = "approve"\ninspect = { tool = "get_note", args = "{'id': args.id}" }`;
const TOOLS = `[budgets.recipients]\nper_day = 200
${notesTool("get_note", "read")}
${echoTool("wire", "write", 'tier = "approve"')}
${echoTool("rewrite", "write", `${INSPECTED}\nwatch = "state.text"`)}
${echoTool("lock", "write", `${INSPECTED}\nwatch = "state"`)}
${echoTool("send", "write", 'tier = "approve"')}
preview = "args.to.map(to, {'to': to, 'text': args.text})"
spend = { recipients = "size(args.to)" }`;

const notes = await startNotes();
const gateway = await startGateway({ policy: notes.policy(TOOLS, { body_bytes: 12_000_000 }) });
const first = await addOperator(gateway, "first approver", "approver");
const second = await addOperator(gateway, "second approver", "approver");
const browser = await startBrowser();
const phone = await openAs(browser, first.token, `${gateway.url}/console`, { viewport: { width: 360, height: 740 } });

async function review(tool: string, args: Json, key: Json = {}) {
  const agent = await gateway.mintKey(key);
  const proposal = await agent.propose(tool, args);
  await phone.goto(proposal.approval_url);
  await assertFitsWidth(phone);
  return { agent, proposal };
}

test("signing in returns to the proposal, and approving it lets the agent send it", async () => {
  const agent = await gateway.mintKey({ name: "billing agent", tenant: "acme" });
  const proposal = await agent.propose("send", { to: ["a@example.com", "b@example.com"], text: "Hello" });
  const page = await openAs(browser, first.token, proposal.approval_url);
  assert.equal(page.url(), proposal.approval_url);
  assert.match(await textOn(page), /billing agent.*acme.*Time left\s+59 min.*2 recipients/s);
  const cells = await page.getByRole("region", { name: "Preview" }).getByRole("cell").allInnerTexts();
  assert.deepEqual(cells, ["a@example.com", "Hello", "b@example.com", "Hello"]);

  await press(page, "Approve");
  assert.match(await textOn(page), /Approved by first approver/);
  assertOk(await agent.confirm(proposal));
  assert.equal((await gateway.audit({ key: agent.id, tool: "proposal.approve" }))[0].actor, first.name);
  await page.reload();
  assert.match(await textOn(page), /succeeded.*erased/s);
});

test("the agent reads the reason for a denial", async () => {
  const { agent, proposal } = await review("wire", { amount: 5 });
  await phone.getByLabel("Reason").fill("Wrong <quarter> & year.\nAsk again in März.");
  await press(phone, "Deny");
  assert.match(await textOn(phone), /Denied by first approver.*Wrong <quarter> & year/s);
  assert.match(assertRefused(await agent.confirm(proposal), "approval_denied"), /& year\.\nAsk again in März/);
});

test("markup in arguments, their names and a key's name shows as text", async () => {
  const markup = `"'></dd><img src=x onerror=alert(1)><script>alert(2)</script><a href="//example.com">go</a>`;
  await review("wire", { [markup]: markup, rows: [{ '"><img src=x>': markup }] }, { name: markup });
  assert.equal((await textOn(phone)).split(markup).length - 1, 4);
  assert.equal(await phone.locator("img, script, a[href*='example.com']").count(), 0);
});

test("hidden characters are named, and emoji are left whole", async () => {
  await review("wire", { file: "invoice\u202efdp.exe", "pay\u200bee": "a\u{e0041}\u0007b", family: "👩‍👧 ❤️" });
  assert.deepEqual(await phone.locator("mark").allInnerTexts(), ["U+202E", "U+200B", "U+E0041", "U+0007"]);
  assert.match(await textOn(phone), /There are hidden characters.*👩‍👧 ❤️/s);
  assert.doesNotMatch(await phone.content(), /[\u202e\u200b]/);
});

test("watched fields stand beside the arguments that replace them", async () => {
  await review("lock", { id: "n1", locked: true });
  assert.match(
    await phone.getByRole("region", { name: "Before and after" }).innerText(),
    /Before\s+false\s+After\s+true/,
  );
});

test("a long text is compared by lines, with the unchanged ones left out", async () => {
  const lines = Array.from({ length: 20_000 }, (_, index) => `line ${index + 1}\n`);
  notes.fields.long = { text: lines.slice(0, 5000).join("") };
  await review("rewrite", { id: "long", content: lines.slice(0, 5000).with(2499, "changed\n").join("") });
  assert.deepEqual(await phone.locator(".removed bdi, .added bdi").allInnerTexts(), ["line 2500", "changed"]);
  assert.equal(await phone.locator(".lines tr").count(), 8);
  assert.doesNotMatch(await textOn(phone), /line 4999/);
  await phone.getByText("Show the whole text").click();
  assert.match(await textOn(phone), /line 4999/);

  await review("rewrite", { id: "long", content: "" });
  assert.match(await textOn(phone), /5,000 lines removed, 0 lines added/);

  await review("rewrite", { id: "long", content: lines.toReversed().join("") });
  assert.match(await textOn(phone), /5,000 lines removed, 20,000 lines added.*more lines not shown/s);
});

test("CRLF is no hidden character, and a line that changes only its ending says so", async () => {
  notes.fields.windows = { text: "one\r\ntwo\r\n" };
  await review("rewrite", { id: "windows", content: "one\r\ntwo\n" });
  assert.match(await phone.locator(".lines").innerText(), /one\s+2\s+−\s+two\s+2\s+\+\s+two ends in LF/);
  assert.equal(await phone.locator("mark").count(), 0);
});

test("a 10 MB argument is shortened in plain sight, crowds out no other, and is offered whole", async () => {
  const args = { content: `${"x".repeat(10_000_000)}\u202etail`, path: "/after/the/content" };
  const { agent, proposal } = await review("wire", args);
  assert.match(
    await textOn(phone),
    /does not show all of it.*9,998,005 more characters not shown.*after\/the\/content/s,
  );

  const href = await phone.getByRole("link", { name: "Open the whole proposal" }).getAttribute("href");
  const whole = await gateway.admin("GET", href ?? "");
  assert.ok(whole.body.arguments.content === args.content && whole.text.includes("\\u202etail"));

  await phone.getByRole("button", { name: "Approve" }).click();
  assert.equal(await statusOf(agent, proposal), "awaiting_approval");
  await phone.getByRole("checkbox").check();
  await press(phone, "Approve");
  assert.equal(await statusOf(agent, proposal), "approved");
});

test("arguments of any shape make a page of bounded size that fits a phone", async () => {
  const many = Array.from({ length: 50_000 }, (_, index) => index);
  const shapes = {
    list: many,
    fields: Object.fromEntries(many.map((index) => [`f${index}`, index])),
    rows: many.map((index) => ({ index })),
    unseen: Array(200).fill("\u200b".repeat(1000)),
    deep: many.slice(0, 25).reduce<Json>((inner) => ({ inner: [inner] }), "y".repeat(200_000)),
  };
  for (const [name, shape] of Object.entries(shapes)) {
    await review("wire", { shape });
    assert.match(await textOn(phone), /does not show all of it.*not shown/s, name);
    assert.ok((await phone.content()).length < 1_000_000, name);
  }
});

test("of two approvers who race, one decides and the other is told so", async () => {
  const { agent, proposal } = await review("wire", { amount: 7 });
  const rival = await openAs(browser, second.token, proposal.approval_url);
  await Promise.all([press(phone, "Approve"), press(rival, "Deny")]);

  const texts = await Promise.all([textOn(phone), textOn(rival)]);
  assert.equal(texts.filter((text) => text.includes("Your decision was not recorded")).length, 1);
  const winner = (await statusOf(agent, proposal)) === "approved" ? "Approved by first" : "Denied by second";
  assert.ok(texts.every((text) => text.includes(winner)));
  const rows = await gateway.audit({ key: agent.id, proposal_id: proposal.proposal_id }, 2);
  assert.equal(rows.filter((row) => row.tool.startsWith("proposal.")).length, 1);
});
