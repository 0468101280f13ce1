// Personal data is masked wherever it is in a reply, and all that is not personal is left alone.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connectV1, connectV2 } from "../support/clients.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, tryJson } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { changeKey } from "../support/operators.ts";
import { assertAbsent } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf, refusalCode, type ToolResult, textOf, unfenced } from "../support/results.ts";
import { jsonResult, textResult } from "../support/upstream.ts";

const PHONE = "+1 202 555 0142";
const EMAIL = "ana@example.com";

/** What the upstream's `fetch` returns next. */
let served: Json;
let file = "";

const notes = await startNotes({
  fetch: { run: () => served },
  read_file: { run: () => textResult(file) },
  write_file: {
    run({ content }) {
      file = content;
      return textResult("Written.");
    },
  },
  dial: { run: ({ to }) => ({ ...textResult(`No answer from ${to}`), isError: true }) },
  typed: {
    outputSchema: {
      type: "object",
      required: ["phone", "email"],
      additionalProperties: false,
      properties: { phone: { type: "integer" }, email: { type: "string", format: "email" } },
    },
    run: () => jsonResult({ phone: 12025550142, email: EMAIL }),
  },
});
const gateway = await startGateway({
  policy: notes.policy(
    `[screen]\nfields = { phone = ["zap"] }\npatterns = { badge = 'EMP-\\d{6}' }\n` +
      ["fetch", "read_file", "get_note", "typed"].map((name) => notesTool(name, "read")).join("") +
      notesTool("write_file", "write", 'tier = "auto"\nrestore = ["$.content"]') +
      notesTool("dial", "write", 'tier = "auto"\nrestore = ["$.to"]') +
      echoTool("text", "write", 'restore = ["$.to"]\nlabels = { resource = "args.to" }') +
      echoTool("post", "write", 'tier = "auto"') +
      echoTool(
        "remind",
        "write",
        `inspect = { tool = "get_note", args = "{'id': args.id}" }
         watch = "state.phone"
         preview = "{'to': state.phone}"`,
      ),
  ),
});
const agent = await gateway.mintKey({ tenant: "acme" });

function through(result: Json, caller = agent): Promise<ToolResult> {
  served = result;
  return caller.call("fetch");
}

async function screened(text: string, caller = agent): Promise<string> {
  return unfenced(textOf(assertOk(await through(textResult(text), caller))));
}

async function maskOf(value: object, caller = agent): Promise<string> {
  return String(Object.values(dataOf(await through(jsonResult(value), caller)))[0]);
}

test("a phone keeps its last digits, an e-mail or a document nothing, and the scope lifts all masks", async () => {
  const person = { phone: PHONE, email: EMAIL, cpf: "111.444.777-35" };
  const masked = dataOf(await through(jsonResult(person)));
  assert.match(masked.phone, /^\[phone:…42#[^\]]+\]$/);
  assert.match(masked.email, /^\[email#[^\]]+\]$/);
  assert.match(masked.cpf, /^\[\w+#[^\]]+\]$/);
  assert.deepEqual(dataOf(await through(jsonResult(person), await gateway.mintKey({ scopes: ["pii"] }))), person);
});

const PLACES: Record<string, Json> = {
  "text and structured content": { ...textResult(`Call ${PHONE}`), structuredContent: { contact: PHONE } },
  "a nested value": jsonResult({ a: [{ b: { c: [`write to ${EMAIL}`] } }] }),
  "an object key": jsonResult({ seen: { [EMAIL]: true } }),
  "a tool error": { ...textResult(`${EMAIL} has no mailbox`), isError: true },
  "JSON inside JSON inside text": textResult(JSON.stringify({ body: JSON.stringify({ email: EMAIL }) })),
  "an embedded resource": { content: [{ type: "resource", resource: { uri: "note://1", text: EMAIL } }] },
  "a field that the protocol does not define": { ...textResult("done"), extra: { by: EMAIL }, _meta: { by: EMAIL } },
};
for (const [place, result] of Object.entries(PLACES)) {
  test(`a value in ${place} is absent from the whole reply`, async () => {
    const reply = await through(result);
    assert.equal(refusalCode(reply), undefined);
    assertAbsent(reply, "555 0142", EMAIL);
    assert.match(JSON.stringify(reply), /\[(phone|email)/);
  });
}

const PERSONAL: [text: string, hidden: string][] = [
  ['{"phone": 5511955500142}', "955500142"],
  ['{"telefone": "11955500142"}', "955500142"],
  ['{"手机": "13855550142"}', "55550142"],
  ["(415)555-0142", "555-0142"],
  ["+44 20 7946 0018", "7946 0018"],
  ["+55 (11) 95550-0142", "95550-0142"],
  ["请联系13855550142谢谢", "55550142"],
  ["电话：１３８５５５５０１４２", "５５５５０１４２"],
  ['{"note": "ana\\u0040example.com"}', "example.com"],
  ["+1 202 555\u200b0142", "202 555"],
  ['{"zap": "2025550142"}', "2025550142"],
  ["Badge EMP-123456 was used", "EMP-123456"],
];
for (const [text, hidden] of PERSONAL) {
  test(`${text} is masked`, async () => {
    const result = await screened(text);
    assertAbsent(result, hidden);
    assert.match(result, /\[(phone|email|badge)/);
    assert.equal(tryJson(result) === undefined, tryJson(text) === undefined, "JSON stays JSON");
  });
}

for (const text of [
  "build-us-20270102-07",
  "Sat 02 09:15:00 UTC 2027",
  "created_at 1798884000",
  '{"order_id": 4820055501}',
  "1.24.3.100",
  "8ac7b2415550142f3e9d0c6b1a2f4e5d6c7b8a90",
  "123e4567-e89b-12d3-a456-426614174000",
  "R$ 1.234.567,89",
  "git@example.com:team/repo.git",
  "react@19.2.0",
  "logo@2x.png",
  "👩‍👩‍👧 👨🏽‍💻 ❤️",
  "می‌خواهم کتاب‌ها را بخوانم",
  "שלום, מה שלומך?",
]) {
  test(`${text} is left alone`, async () => assert.equal(await screened(text), text));
}

test("equal values give equal masks within a tenant, and not across tenants", async () => {
  const mask = await maskOf({ email: EMAIL });
  assert.equal(await maskOf({ email: EMAIL }, await gateway.mintKey({ tenant: "acme" })), mask);
  assert.notEqual(await maskOf({ email: EMAIL }, await gateway.mintKey({ tenant: "globex" })), mask);
  assert.notEqual(await maskOf({ email: "bruno@example.com" }), mask);
});

test("an argument that holds a mask or a fence is refused", async () => {
  const fenced = textOf(await through(textResult("plain words")));
  for (const text of [`Write to ${await maskOf({ email: EMAIL })}`, fenced]) {
    assertRefused(await agent.call("post", { nested: [{ text }] }), "masked_argument");
  }
  assert.equal(notes.ran(agent, "echo").length, 0);
});

test("a file that is read with masks and written back keeps its real values", async () => {
  const original = `Owner: ${EMAIL}\r\nPhone:\t${PHONE}\nStatus: draft\n`;
  file = original;
  const read = unfenced(textOf(await agent.call("read_file")));
  assertAbsent(read, EMAIL, PHONE);
  assertOk(await agent.call("write_file", { content: read.replace("draft", "final") }));
  assert.equal(file, original.replace("draft", "final"));
});

test("a handle is restored only for its own tenant, and only unaltered", async () => {
  const mask = await maskOf({ email: EMAIL });
  const stranger = await gateway.mintKey({ tenant: "globex" });
  const altered = mask.replace(/#(.)/, (_, first) => (first === "a" ? "#b" : "#a"));
  assertRefused(await stranger.call("dial", { to: mask }), "masked_argument");
  assertRefused(await agent.call("dial", { to: altered }), "masked_argument");
  assertRefused(await agent.call("dial", { to: "nobody", note: mask }), "masked_argument");
  assert.equal(notes.calls("dial").length, 0);
});

// Bare digits like these are a phone only because of the field that they were first seen in.
test("a number stays masked when an error echoes it after it was restored", async () => {
  const result = await agent.call("dial", { to: await maskOf({ phone: "4820055501" }) });
  assert.equal(notes.ran(agent, "dial")[0]?.args.to, "4820055501");
  assert.match(textOf(result), /No answer from \[phone/);
  assertAbsent(result, "4820055501");
});

test("a restored number stays masked in its proposal, its label and its confirmation", async () => {
  const proposed = await agent.call("text", { to: await maskOf({ phone: "4820055502" }) });
  const { proposal_id } = dataOf(proposed);
  await gateway.evict(agent.id);
  const replies = [proposed, await agent.call("get_proposal", { proposal_id }), await agent.confirm({ proposal_id })];
  assert.equal(notes.ran(agent, "echo").at(-1)?.args.to, "4820055502");
  assertAbsent(replies.map(assertOk), "4820055502");
  assertAbsent([await gateway.audit({ tool: "text" }, 2), gateway.logs], "4820055502");
});

test("a key that loses the scope no longer sees personal data in its open proposals", async () => {
  const trusted = await gateway.mintKey({ scopes: ["pii"] });
  notes.fields.bruno = { phone: "4820055503" };
  const { proposal_id, preview } = dataOf(await trusted.call("remind", { id: "bruno" }));
  assert.equal(preview.to, "4820055503");
  await changeKey(gateway, trusted, { scopes: [] });
  assertAbsent(assertOk(await trusted.call("get_proposal", { proposal_id })), "4820055503");
});

test("a number stays masked when a preview renames its field", async () => {
  notes.fields.ana = { phone: "4820055501" };
  const result = await agent.call("remind", { id: "ana" });
  const { proposal_id, preview } = dataOf(result);
  assert.match(preview.to, /^\[phone/);
  assertAbsent(
    [result, await agent.call("get_proposal", { proposal_id }), await agent.call("list_proposals")],
    "4820055501",
  );
});

for (const [version, connect] of Object.entries({ "1.x": connectV1, "2.x": connectV2 })) {
  test(`the official ${version} client accepts a masked result from a tool with an output schema`, async () => {
    const client = await connect(agent);
    await client.listTools();
    const result = (await client.callTool({ name: "typed", arguments: {} })) as ToolResult;
    assert.match(dataOf(result).phone, /^\[phone/);
    assertAbsent(result, EMAIL, "2025550142");
  });
}
