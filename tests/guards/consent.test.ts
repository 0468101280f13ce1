// Nothing runs until a key has accepted the current terms, and each acceptance is kept for good.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent, type SendOptions } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, until } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { assertOk, assertRefused, textOf } from "../support/results.ts";

const notes = await startNotes();
notes.script.methods = { "resources/read": ({ uri }) => ({ contents: [{ uri, text: "A note." }] }) };
const termsPolicy = (version: string) =>
  notes.policy(
    `resources = { allow = "true" }
     [terms]
     version = "${version}"
     text = "Be kind to the ledger."
     ${notesTool("echo", "read")}${echoTool("post", "write")}${echoTool("post_now", "write", 'tier = "auto"')}`,
  );
const gateway = await startGateway({ policy: termsPolicy("2027-01") });

async function consenting(options?: SendOptions): Promise<Agent> {
  const agent = await gateway.mintKey();
  assertOk(await agent.call("confirm_terms", { version: "2027-01" }, options));
  return agent;
}

function consentsOf(agent: Agent, count = 1): Promise<Json[]> {
  return until(`${count} consents`, async () => {
    const rows = (await gateway.list("/admin/consents")).filter((row) => row.key_id === agent.id);
    return rows.length >= count && rows;
  });
}

test("no tool runs until the key has confirmed the terms", async () => {
  const agent = await gateway.mintKey();
  for (const tool of ["echo", "post", "post_now"]) {
    assert.match(assertRefused(await agent.call(tool), "terms_required"), /get_terms/);
  }
  assert.equal(notes.ran(agent, "echo").length, 0);

  const terms = textOf(assertOk(await agent.call("get_terms")));
  assert.match(terms, /Be kind to the ledger\./);
  assert.match(terms, /2027-01/);
  assertOk(await agent.call("confirm_terms", { version: "2027-01" }));
  assertOk(await agent.call("echo"));
});

test("resources wait for consent too", async () => {
  const refused = await (await gateway.mintKey()).request("resources/read", { uri: "note://1" });
  assert.match(refused.error.message, /terms_required/);
  assert.equal(notes.received("resources/read").length, 0);
  assert.match((await (await consenting()).result("resources/read", { uri: "note://1" })).contents[0].text, /A note/);
});

test("consent is to the current version, and is one key's alone", async () => {
  await consenting();
  const agent = await gateway.mintKey();
  assertRefused(await agent.call("confirm_terms", { version: "2026-01" }), "terms_outdated");
  assertRefused(await agent.call("confirm_terms"), "invalid_arguments");
  assertRefused(await agent.call("echo"), "terms_required");
});

test("consent outlasts eviction and a new token", async () => {
  const agent = await consenting();
  await gateway.evict(agent.id);
  const rotated = await gateway.admin("POST", `/admin/keys/${agent.id}/rotate`);
  assertOk(await new Agent(agent.url, rotated.body).call("echo"));
});

test("the ledger holds the key, version, time, address and user agent", async () => {
  const user_agent = "sample-agent/1.0 '); DROP TABLE consents; --";
  const agent = await consenting({ headers: { "cf-connecting-ip": "203.0.113.7", "user-agent": user_agent } });
  const [row] = await consentsOf(agent);
  assert.partialDeepStrictEqual(row, { version: "2027-01", ip: "203.0.113.7", user_agent });
  assert.ok(Math.abs(Date.parse(row.at) - Date.now()) < 60_000, row.at);
});

for (const table of ["consents", "audit"]) {
  test(`the ${table} table refuses updates and deletes`, async () => {
    const agent = await consenting();
    await Promise.all([consentsOf(agent), gateway.audit({ key: agent.id })]);
    const rows = () => gateway.sql(`SELECT * FROM ${table} WHERE key_id = ?`, agent.id);
    const before = await rows();
    assert.notDeepEqual(before, []);
    for (const change of [`UPDATE ${table} SET key_id = 'other'`, `DELETE FROM ${table}`]) {
      await assert.rejects(gateway.sql(`${change} WHERE key_id = ?`, agent.id), /SQLITE_CONSTRAINT/);
    }
    assert.deepEqual(await rows(), before);
  });
}

test("a new version needs new consent, even for a proposal that is already open", async () => {
  const agent = await consenting();
  const proposal = await agent.propose("post");
  await gateway.pushPolicy(termsPolicy("2027-02"));
  assertRefused(await agent.call("echo"), "terms_outdated");
  assertRefused(await agent.confirm(proposal), "terms_outdated");
  assertRefused(await agent.call("confirm_terms", { version: "2027-01" }), "terms_outdated");

  assertOk(await agent.call("confirm_terms", { version: "2027-02" }));
  assertOk(await agent.call("echo"));
  assert.deepEqual((await consentsOf(agent, 2)).map((row) => row.version).sort(), ["2027-01", "2027-02"]);
});
