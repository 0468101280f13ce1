// Operators who come through Cloudflare Access, for which a loopback issuer stands in.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { secondsFromNow, signingKey, startIssuer } from "../support/issuer.ts";

const team = await startIssuer("RS256");
const POLICY = `[access]\nissuer = "${team.url}"\naudience = "aud-tag"\n`;
const gateway = await startGateway({ policy: POLICY });
for (const role of ["admin", "auditor"]) await addOperator(role, role);

async function addOperator(name: string, role: string): Promise<string> {
  const operator = { name: `sample ${name}`, role, email: `${name}@example.com` };
  return (await gateway.admin("POST", "/admin/operators", operator)).body.id;
}

function assertion(name: string, claims: Json = {}, options = {}): Promise<string> {
  return team.sign({ aud: ["aud-tag"], email: `${name}@example.com`, ...claims }, options);
}

/** Lists the keys, or with POST mints one. */
function keys(method: string, token: string, headers: Record<string, string> = {}): Promise<Response> {
  return fetch(`${gateway.url}/admin/keys`, {
    method,
    headers: { "cf-access-jwt-assertion": token, ...headers },
    body: method === "POST" ? '{"name": "sample", "scopes": []}' : undefined,
  });
}

test("an operator acts under their own name and role", async () => {
  const minted: Json = await (await keys("POST", await assertion("Admin"))).json();
  assert.equal((await gateway.audit({ key: minted.id }))[0].actor, "sample admin");
  assert.equal((await keys("GET", await assertion("auditor"))).status, 200);
  assert.equal((await keys("POST", await assertion("auditor"))).status, 403);
});

test("an assertion that is forged, expired or another application's opens nothing", async () => {
  for (const token of [
    await assertion("admin", {}, { key: await signingKey("RS256"), header: { kid: team.keys[0]?.jwk.kid } }),
    await assertion("admin", { exp: secondsFromNow(-1) }),
    await assertion("admin", { aud: ["other-tag"] }),
    await assertion("admin", { iss: "https://other.example.com" }),
    "admin@example.com",
  ]) {
    assert.equal((await keys("GET", token)).status, 401);
  }
});

test("getting past Access is not enough: the e-mail must be a current operator's", async () => {
  const id = await addOperator("kim", "admin");
  await gateway.admin("POST", "/admin/operators", { name: "no e-mail", role: "admin" });
  for (const token of [
    await assertion("stranger"),
    await assertion("\u212aim"),
    await assertion("", { email: undefined }),
  ]) {
    assert.equal((await keys("GET", token)).status, 403);
  }
  const token = await assertion("kim");
  assert.equal((await keys("GET", token)).status, 200);
  await gateway.admin("POST", `/admin/operators/${id}/revoke`);
  assert.equal((await keys("GET", token)).status, 403);
});

test("another site cannot make a change with the operator's sign-in", async () => {
  const token = await assertion("admin");
  const before = (await gateway.list("/admin/keys")).length;
  const elsewhere: Record<string, string>[] = [
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site" },
    { origin: "https://other.example.com" },
    { origin: "null" },
  ];
  for (const headers of elsewhere) assert.equal((await keys("POST", token, headers)).status, 403);
  assert.equal((await gateway.list("/admin/keys")).length, before);
  assert.equal((await keys("POST", token, { "sec-fetch-site": "same-origin", origin: gateway.url })).status, 201);
  assert.equal((await keys("GET", token, { "sec-fetch-site": "cross-site" })).status, 200);
});

test("a bearer token is judged alone, admin_networks still holds, and without [access] the header is nothing", async () => {
  const token = await assertion("admin");
  assert.equal((await keys("GET", token, { authorization: "Bearer wrong" })).status, 401);

  const office = { "cf-connecting-ip": "203.0.113.7" };
  await gateway.admin("PUT", "/admin/policy", `admin_networks = ["203.0.113.0/24"]\n${POLICY}`, office);
  assert.equal((await keys("GET", token, office)).status, 200);
  assert.equal((await keys("GET", token, { "cf-connecting-ip": "198.51.100.7" })).status, 403);

  await gateway.admin("PUT", "/admin/policy", "[limits]", office);
  assert.equal((await keys("GET", token)).status, 401);
});
