// The life of a key, and the networks from which keys and operators may call.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, type SendOptions } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { bearer, changeKey, rejectedPush } from "../support/operators.ts";
import { assertAbsent } from "../support/outcomes.ts";
import { assertOk, assertRefused } from "../support/results.ts";

const notes = await startNotes();
const POLICY = notes.policy(notesTool("echo", "read") + echoTool("scoped", "read", 'scope = "notes:read"'));
const gateway = await startGateway({ policy: POLICY });

const from = (address: string) => ({ "cf-connecting-ip": address });

async function statusFor(agent: Agent, headers?: SendOptions["headers"]): Promise<number> {
  return (await agent.request("tools/call", { name: "echo", arguments: {} }, { headers })).status;
}

async function listed(agent: Agent): Promise<Json> {
  return (await gateway.list("/admin/keys")).find((key) => key.id === agent.id);
}

test("a token is long and random, and is neither shown again nor stored", async () => {
  const fields = { name: "billing bot", scopes: ["notes:read"], tenant: "acme", attrs: { flow: "sales" } };
  const agent = await gateway.mintKey(fields);
  const twin = await gateway.mintKey(fields);
  assert.match(agent.token, /^slk_[\w.-]{43,}$/);
  assert.notEqual(agent.token.slice(-43), twin.token.slice(-43));
  assert.partialDeepStrictEqual(await listed(agent), fields);
  assertAbsent([await gateway.list("/admin/keys"), await gateway.sql("SELECT * FROM keys")], agent.token.slice(-20));
});

test("a token that is missing, altered in any part, or an operator's gets 401", async () => {
  const agent = await gateway.mintKey();
  const altered = (at: number) =>
    agent.token.slice(0, at) + (agent.token[at] === "a" ? "b" : "a") + agent.token.slice(at + 1);
  const positions = [6, agent.token.length >> 1, agent.token.length - 2];
  const tokens = [
    ...positions.map(altered),
    agent.token.slice(0, -1),
    `${agent.token}a`,
    agent.id,
    gateway.vars.ADMIN_TOKEN,
  ];
  for (const token of tokens) assert.equal(await statusFor(agent, bearer(token ?? "")), 401, token);
  assert.equal(await statusFor(agent, { authorization: null }), 401);
  assert.equal(notes.ran(agent, "echo").length, 0);
  assert.equal(await statusFor(agent), 200);
});

test("a request to mint that makes no sense is turned away, and says why", async () => {
  const bodies: [Json, RegExp][] = [
    [{ scopes: [] }, /name/],
    [{ name: "a", scopes: [], readonly: true }, /readonly/],
    [{ name: "a", scopes: [], expires_at: "tomorrow" }, /expires_at|tomorrow/],
    [{ name: "a", scopes: [], networks: ["203.0.113.0/99"] }, /networks|203\.0\.113/],
    [{ name: "a", scopes: [], location: "moon" }, /location|moon/],
  ];
  for (const [body, cause] of bodies) {
    const reply = await gateway.admin("POST", "/admin/keys", body);
    assert.ok([400, 422].includes(reply.status), reply.text);
    assert.match(reply.body.errors[0].message, cause);
  }
});

test("a change holds from the next call, and leaves the other fields alone", async () => {
  const agent = await gateway.mintKey({ name: "growing", tenant: "acme" });
  assertRefused(await agent.call("scoped"), "scope_missing");
  await changeKey(gateway, agent, { scopes: ["notes:read"] });
  assertOk(await agent.call("scoped"));
  assert.partialDeepStrictEqual(await listed(agent), { name: "growing", tenant: "acme", scopes: ["notes:read"] });
});

test("a revoked key stays listed with its history, and nothing brings it back", async () => {
  const agent = await gateway.mintKey();
  assertOk(await agent.call("echo"));
  assert.equal((await gateway.admin("POST", `/admin/keys/${agent.id}/revoke`)).status, 200);
  assert.equal(await statusFor(agent), 401);
  assert.ok((await listed(agent)).revoked_at);
  await gateway.audit({ key: agent.id, tool: "echo" });

  assert.ok((await gateway.admin("DELETE", `/admin/keys/${agent.id}`)).status >= 400);
  assert.ok((await gateway.admin("POST", `/admin/keys/${agent.id}/rotate`)).status >= 400);
  await gateway.evict(agent.id);
  assert.equal(await statusFor(agent), 401);
});

test("rotation ends the old token and keeps the id", async () => {
  const agent = await gateway.mintKey();
  const rotated = new Agent(agent.url, (await gateway.admin("POST", `/admin/keys/${agent.id}/rotate`)).body);
  assert.equal(rotated.id, agent.id);
  assert.equal(await statusFor(agent), 401);
  assert.equal(await statusFor(rotated), 200);
});

test("a key stops when it expires", async () => {
  const expiry = Date.now() + 2500;
  const agent = await gateway.mintKey({ expires_at: new Date(expiry).toISOString() });
  assert.equal(await statusFor(agent), 200);
  await sleep(expiry - Date.now() + 50);
  assert.equal(await statusFor(agent), 401);
});

test("a key that does not exist cannot be changed, revoked or rotated", async () => {
  assert.equal((await gateway.admin("PATCH", "/admin/keys/nothing", { scopes: [] })).status, 404);
  assert.equal((await gateway.admin("POST", "/admin/keys/nothing/revoke")).status, 404);
  assert.equal((await gateway.admin("POST", "/admin/keys/nothing/rotate")).status, 404);
});

test("a key with networks works from those alone", async () => {
  const agent = await gateway.mintKey({ networks: ["203.0.113.0/24", "2001:db8::/32"] });
  for (const address of ["203.0.113.9", "2001:db8::1"]) assert.equal(await statusFor(agent, from(address)), 200);
  for (const headers of [from("198.51.100.9"), from("nonsense"), { "x-forwarded-for": "203.0.113.9" }]) {
    assert.ok([401, 403].includes(await statusFor(agent, headers)), JSON.stringify(headers));
  }
  assert.equal(notes.ran(agent, "echo").length, 2);
});

test("admin_networks keeps operators to those networks, and cannot lock out its sender", async (t) => {
  const agent = await gateway.mintKey();
  const [inside, outside] = [from("203.0.113.9"), from("198.51.100.9")];
  const restricted = `admin_networks = ["203.0.113.0/24"]\n${POLICY}`;
  assert.match(await rejectedPush(gateway, restricted, outside), /admin_networks/);
  assert.equal((await gateway.admin("PUT", "/admin/policy", restricted, inside)).status, 200);
  t.after(() => gateway.admin("PUT", "/admin/policy", POLICY, inside));

  assert.equal((await gateway.admin("GET", "/admin/keys", undefined, inside)).status, 200);
  for (const path of ["/admin/keys", "/console"]) {
    assert.equal((await gateway.admin("GET", path, undefined, outside)).status, 403, path);
    assert.equal((await gateway.admin("GET", path)).status, 403, path);
  }
  assert.equal(await statusFor(agent, outside), 200);
});
