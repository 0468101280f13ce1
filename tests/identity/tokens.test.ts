// Which OAuth tokens open /mcp, and how the issuer's keys are found and kept.

import assert from "node:assert/strict";
import { test } from "node:test";
import { UnsecuredJWT } from "jose";
import { Agent, type Reply } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, until } from "../support/http.ts";
import { AUDIENCE, type Issuer, secondsFromNow, signingKey, startIssuer } from "../support/issuer.ts";
import { rejectedPush } from "../support/operators.ts";
import { policyFor } from "../support/policy.ts";
import { startUpstream } from "../support/upstream.ts";

const gateway = await startGateway();
const upstream = await startUpstream({ tools: { echo: {}, reveal: {} } });
const METADATA = "/.well-known/oauth-protected-resource";
const tools = { echo: { scope: "notes:read" }, reveal: { scope: "pii" } };

function trust(issuer: Issuer, settings: Json = {}): Promise<number> {
  const oauth = { issuer: issuer.url, audience: AUDIENCE, ...settings };
  return gateway.pushPolicy(policyFor(upstream, { oauth, tools }));
}

function present(token: string, headers: Record<string, string | null> = {}): Promise<Reply> {
  return new Agent(`${gateway.url}/mcp`, { id: "", token }).request("tools/list", {}, { headers });
}

test("without [oauth] there is no metadata, no pointer to it, and no JWT gets in", async () => {
  const issuer = await startIssuer();
  await gateway.pushPolicy(policyFor(upstream));
  for (const path of [METADATA, `${METADATA}/mcp`]) assert.equal((await fetch(gateway.url + path)).status, 404);
  const reply = await present(await issuer.sign());
  assert.deepEqual([reply.status, reply.headers.get("www-authenticate")], [401, "Bearer"]);
});

test("the metadata is at both paths, and leaves out the scope for personal data", async () => {
  const issuer = await startIssuer();
  await trust(issuer);
  for (const path of [METADATA, `${METADATA}/mcp`]) {
    const response = await fetch(gateway.url + path);
    assert.equal(response.headers.get("access-control-allow-origin"), "*");
    assert.deepEqual(await response.json(), {
      resource: `${gateway.url}/mcp`,
      authorization_servers: [issuer.url],
      bearer_methods_supported: ["header"],
      scopes_supported: ["notes:read"],
    });
  }
});

test("every 401 points at the metadata, the ones that a key's object makes too", async () => {
  await trust(await startIssuer());
  const key = await gateway.mintKey();
  assert.equal((await present(key.token)).status, 200);
  await gateway.admin("POST", `/admin/keys/${key.id}/revoke`);
  const pointer = `resource_metadata="${gateway.url}${METADATA}/mcp"`;
  assert.equal((await present("", { authorization: null })).headers.get("www-authenticate"), `Bearer ${pointer}`);
  for (const token of ["junk", "a.b.c", key.token]) {
    const { status, headers } = await present(token);
    assert.deepEqual([status, headers.get("www-authenticate")], [401, `Bearer error="invalid_token", ${pointer}`]);
  }
});

test("each listed algorithm verifies its own key's signature and no other's", async () => {
  const issuer = await startIssuer();
  const algorithms = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA", "Ed25519"];
  issuer.keys = await Promise.all(algorithms.map(signingKey));
  await trust(issuer);
  for (const key of issuer.keys) {
    const [token, other] = [await issuer.sign({}, { key }), await issuer.sign({}, { key })];
    assert.equal((await present(token)).status, 200, key.alg);
    const spliced = other.replace(/[^.]+$/, token.replace(/.*\./, ""));
    assert.equal((await present(spliced)).status, 401, key.alg);
  }
});

test("a token that is wrong in any one way is refused with the cause, and makes no key", async () => {
  const issuer = await startIssuer("RS256");
  await trust(issuer);
  const [stranger, published] = [await signingKey("RS256"), issuer.keys[0]?.jwk];
  const publicKeyAsSecret = { alg: "HS256", privateKey: Buffer.from(JSON.stringify(published)), jwk: published };
  const unsecured = new UnsecuredJWT({ iss: issuer.url, aud: AUDIENCE, sub: "a", exp: secondsFromNow(600) });
  const cases: [string, RegExp][] = [
    [unsecured.encode(), /not signed with/],
    [await issuer.sign({}, { key: publicKeyAsSecret }), /not signed with/],
    [await issuer.sign({}, { key: stranger }), /key that the issuer publishes/],
    [await issuer.sign({}, { key: stranger, header: { kid: published.kid } }), /key that the issuer publishes/],
    [await issuer.sign({}, { key: stranger, header: { jwk: stranger.jwk, jku: `${issuer.url}/own` } }), /publishes/],
    [await issuer.sign({ iss: `${issuer.url}/` }), /another issuer/],
    [await issuer.sign({ aud: `${AUDIENCE}/other` }), /another audience/],
    [await issuer.sign({ aud: undefined }), /another audience/],
    [await issuer.sign({ exp: secondsFromNow(-1) }), /expired/],
    [await issuer.sign({ exp: undefined }), /no `exp`/],
    [await issuer.sign({ nbf: secondsFromNow(120) }), /not valid yet/],
    [await issuer.sign({ sub: undefined }), /`sub`/],
    [await issuer.sign({ cnf: { jkt: "thumbprint" } }), /`cnf`/],
  ];
  const keys = (await gateway.list("/admin/keys")).length;
  for (const [token, cause] of cases) {
    const reply = await present(token);
    assert.equal(reply.status, 401, String(cause));
    assert.match(reply.error.message, cause);
  }
  assert.equal((await gateway.list("/admin/keys")).length, keys);
  assert.ok(!issuer.requests.includes("/own"));
  assert.equal((await present(await issuer.sign({ aud: ["other", AUDIENCE] }))).status, 200);
});

test("a token that was accepted stops when it expires", async () => {
  const issuer = await startIssuer();
  await trust(issuer);
  const token = await issuer.sign({ exp: secondsFromNow(4) });
  assert.equal((await present(token)).status, 200);
  await until("the token to expire", async () => (await present(token)).status === 401);
});

test("calls at once share one fetch, unknown keys cannot force more, and a rotation is followed", async () => {
  const issuer = await startIssuer();
  await trust(issuer);
  const fetches = () => issuer.requests.filter((path) => path === "/keys").length;
  const old = await issuer.sign();
  const replies = await Promise.all(Array.from({ length: 10 }, () => present(old)));
  assert.deepEqual([new Set(replies.map(({ status }) => status)), fetches()], [new Set([200]), 1]);

  const started = Date.now();
  issuer.keys = [await signingKey()];
  await until("the new key to be accepted", async () => {
    await present(await issuer.sign({}, { key: await signingKey() }));
    return (await present(await issuer.sign())).status === 200;
  });
  assert.ok(fetches() <= 2 + (Date.now() - started) / 5000, `${fetches()} fetches`);
  assert.equal((await present(old)).status, 401);
});

test("keys are found by RFC 8414 metadata under an issuer's path, or at jwks_url with no discovery", async () => {
  const issuer = await startIssuer();
  const iss = `${issuer.url}/realms/acme`;
  const metadata = () => ({ issuer: iss, jwks_uri: `${issuer.url}/keys` });
  issuer.documents["/.well-known/oauth-authorization-server/realms/acme"] = metadata;
  await trust(issuer, { issuer: iss });
  assert.equal((await present(await issuer.sign({ iss }))).status, 200);

  issuer.requests = [];
  await trust(issuer, { jwks_url: `${issuer.url}/keys` });
  assert.equal((await present(await issuer.sign())).status, 200);
  assert.deepEqual(issuer.requests, ["/keys"]);
});

test("while no keys can be had the answer is 503, so that a client keeps its token", async () => {
  const issuer = await startIssuer();
  const metadata = () => ({ issuer: "https://other.example.com", jwks_uri: `${issuer.url}/keys` });
  issuer.documents["/.well-known/openid-configuration"] = metadata;
  await trust(issuer);
  const reply = await present(await issuer.sign());
  assert.deepEqual([reply.status, reply.headers.get("retry-after")], [503, "5"]);
  assert.match((await gateway.logLine({ method: "jwks" })).fault, /names the issuer `https:\/\/other.example.com`/);
});

test("a push refuses an issuer over plain HTTP, and an empty audience", async () => {
  const push = (oauth: Json) => rejectedPush(gateway, policyFor(upstream, { oauth }));
  assert.match(await push({ issuer: "http://login.example.com", audience: AUDIENCE }), /https/);
  assert.match(await push({ issuer: "https://login.example.com", audience: " " }), /`audience`/);
});
