// Pushing a policy: a mistake rejects the whole push and says where it is; versions can be read and restored.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { assertOk } from "../support/results.ts";
import { startUpstream } from "../support/upstream.ts";

const upstream = await startUpstream({ tools: { find: {}, send: {} } });
const SOUND = `[budgets.recipients]
per_day = 10

[upstreams.notes]
url = "${upstream.url}"

[tools.find]
upstream = "notes"
effect = "read"

[tools.send]
upstream = "notes"
effect = "write"
spend = { recipients = "size(args.to)" }
`;
const gateway = await startGateway({ policy: SOUND });

/** Each replaces one piece of the sound policy. The error must point into the replacement. */
const MISTAKES: Record<string, [sound: string, mistaken: string, says: RegExp]> = {
  "an unknown key": ["per_day = 10", "per_dya = 10", /per_day/],
  "an unknown value": ['effect = "read"', 'effect = "raed"', /\bread\b/],
  "a value of the wrong type": ["per_day = 10", 'per_day = "ten"', /ten|number|integer/],
  "broken TOML": ["per_day = 10", "per_day = = 10", /./],
  "an unknown upstream": ['upstream = "notes"', 'upstream = "note"', /\bnotes\b/],
  "a tool that the upstream lacks": ["[tools.find]", "[tools.fnid]", /\bfind\b/],
  "an unknown budget": ["spend = { recipients", "spend = { recipient", /\brecipients\b/],
  "an expression that does not parse": ['"size(args.to)"', '"size(args.to"', /./],
  "an expression with an unknown variable": ['"size(args.to)"', '"size(arg.to)"', /\bargs\b/],
  "a tool named like a built-in one": ["[tools.send]", '[tools.confirm_change]\nname = "send"', /confirm_change/],
  "plain http beyond loopback": [`url = "${upstream.url}"`, 'url = "http://notes.invalid/mcp"', /https/],
  "a service binding that does not exist": [`url = "${upstream.url}"`, 'binding = "NOTES"', /NOTES/],
  "a secret that is not set": ["\n[tools.find]", 'auth = { bearer = "NOTES_TOKEN" }\n[tools.find]', /NOTES_TOKEN/],
};

for (const [mistake, [sound, mistaken, says]] of Object.entries(MISTAKES)) {
  test(`${mistake} is rejected with its line and column, and the policy in force stays`, async () => {
    const reply = await gateway.admin("PUT", "/admin/policy", SOUND.replace(sound, mistaken));
    assert.equal(reply.status, 422, reply.text);

    const [{ message, line, column }] = reply.body.errors;
    const linesBefore = SOUND.slice(0, SOUND.indexOf(sound)).split("\n");
    const start = (linesBefore.at(-1) ?? "").length + 1;
    assert.match(message, says);
    assert.equal(line, linesBefore.length, reply.text);
    assert.ok(column >= start && column <= start + mistaken.length, reply.text);
    assert.equal((await gateway.admin("GET", "/admin/policy")).body.source, SOUND);
  });
}

test("an upstream that cannot be listed is named", async () => {
  const down = await startUpstream();
  await down.stop();
  const reply = await gateway.admin("PUT", "/admin/policy?repin=true", SOUND.replace(upstream.url, down.url));
  assert.equal(reply.status, 422, reply.text);
  assert.match(reply.body.errors[0].message, /notes/);
});

test("a byte order mark and CRLF line endings change nothing", async () => {
  await gateway.pushPolicy(`\uFEFF${SOUND.replaceAll("\n", "\r\n")}`);
  assertOk(await (await gateway.mintKey()).call("find"));
});

test("a push holds from the next call, and an earlier version can be restored with its pins", async () => {
  const agent = await gateway.mintKey();
  const version = await gateway.pushPolicy(SOUND);
  const tools = await agent.tools();

  assert.equal(await gateway.pushPolicy(""), version + 1);
  assert.deepEqual(await agent.tools(), []);
  assert.equal((await gateway.list("/admin/policy/versions"))[0].version, version + 1);

  upstream.script.tools = { find: { description: "Changed since." }, send: {} };
  assert.equal((await gateway.admin("POST", `/admin/policy/versions/${version}/restore`)).status, 200);
  assert.deepEqual(await agent.tools(), tools);
  assert.equal((await gateway.admin("POST", "/admin/policy/versions/9999/restore")).status, 404);
});
