// Sluice proves itself to upstreams with secrets that agents never see.

import assert from "node:assert/strict";
import { text as readText } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startGateway } from "../support/gateway.ts";
import { listen, sendJson } from "../support/http.ts";
import { guard } from "../support/policy.ts";
import { ERAS } from "../support/protocol.ts";
import { assertOk, assertRefused } from "../support/results.ts";
import { jsonResult, type Script } from "../support/upstream.ts";

const SECRETS = {
  SHARED_TOKEN: "shared-sample-credential",
  ACME_TOKEN: "acme-sample-credential",
  GLOBEX_TOKEN: "globex-sample-credential",
  CLIENT_SECRET: "client sample+credential&",
};
const gateway = await startGateway({ vars: SECRETS });

/** Its tool returns the request's headers, as a careless upstream might. */
const echoing = (): Script => ({
  tools: { read: { run: (_, { headers }) => jsonResult({ seen: Object.values(headers).join(" ") }) } },
});

for (const era of ERAS) {
  test(`a bearer secret goes with every request to a ${era} upstream, and never comes back`, async () => {
    const parts = { upstream: { auth: { bearer: "SHARED_TOKEN" } } };
    const { upstream } = await guard(gateway, { ...echoing(), era, sessions: true }, parts);
    const result = assertOk(await (await gateway.mintKey({ scopes: ["pii"] })).call("read"));
    for (const { headers } of upstream.requests) assert.equal(headers.authorization, `Bearer ${SECRETS.SHARED_TOKEN}`);
    assert.ok(!JSON.stringify([result, gateway.logs]).includes(SECRETS.SHARED_TOKEN));
  });
}

test("a secret can go in a named header, beside headers computed from the key", async () => {
  const auth = { header: { name: "X-Api-Key", secret: "SHARED_TOKEN" } };
  const { agent, upstream } = await guard(gateway, echoing(), {
    upstream: { auth, headers: { "X-Tenant": "key.tenant" } },
  });
  assertOk(await agent.call("read", {}, { headers: { "x-tenant": "globex", "x-api-key": "mine" } }));
  const { headers } = upstream.calls()[0];
  assert.deepEqual(
    [headers["x-api-key"], headers["x-tenant"], headers.authorization],
    [SECRETS.SHARED_TOKEN, "acme", undefined],
  );
});

test("a header that comes out missing refuses the call, and a line break in one adds no header", async () => {
  const { upstream } = await guard(gateway, echoing(), { upstream: { headers: { "X-Team": "key.attrs.team" } } });
  for (const attrs of [{}, { team: null }]) {
    assertRefused(await (await gateway.mintKey({ attrs })).call("read"), "rule_failed");
  }
  assert.equal(upstream.calls().length, 0);

  assertOk(await (await gateway.mintKey({ attrs: { team: "a\r\nX-Admin: true" } })).call("read"));
  assert.equal(upstream.calls()[0].headers["x-admin"], undefined);
});

test("each tenant's calls use its own secret, and a tenant with none is refused", async () => {
  const auth = { bearer: { acme: "ACME_TOKEN", globex: "GLOBEX_TOKEN" } };
  const { upstream } = await guard(gateway, echoing(), { upstream: { auth } });
  for (const tenant of ["globex", "acme"]) assertOk(await (await gateway.mintKey({ tenant })).call("read"));
  for (const tenant of ["initech", undefined])
    assert.equal((await (await gateway.mintKey({ tenant })).call("read")).isError, true);
  assert.deepEqual(
    upstream.calls().map(({ headers }) => headers.authorization),
    [`Bearer ${SECRETS.GLOBEX_TOKEN}`, `Bearer ${SECRETS.ACME_TOKEN}`],
  );
});

/** An upstream behind a token endpoint that grants client credentials, sent in a Basic header or in the form. */
async function withOAuth({ expires_in = 3600, secret = "CLIENT_SECRET" as string | object } = {}) {
  const issuer = { up: true, grants: [] as Record<string, string>[], valid: new Map<string, string>() };
  const { url } = await listen(async (request, response) => {
    const basic = atob(request.headers.authorization?.replace("Basic ", "") ?? "").split(":");
    const fromHeader = basic.length === 2 ? `&client_id=${basic[0]}&client_secret=${basic[1]}` : "";
    const grant = Object.fromEntries(new URLSearchParams((await readText(request)) + fromHeader));
    if (!issuer.up) return sendJson(response, 503, { error: "temporarily_unavailable" });
    const access_token = `granted-${crypto.randomUUID()}`;
    issuer.grants.push(grant);
    issuer.valid.set(`Bearer ${access_token}`, grant.client_secret);
    sendJson(response, 200, { access_token, token_type: "Bearer", expires_in });
  });
  const script: Script = {
    ...echoing(),
    intercept: ({ headers, response }) =>
      !issuer.valid.has(headers.authorization ?? "") && response.writeHead(401).end(),
  };
  const oauth = { token_url: `${url}/token`, client_id: "sluice", secret, scope: "notes:read notes:write" };
  return { issuer, ...(await guard(gateway, script, { upstream: { auth: { oauth } } })) };
}

test("an OAuth token is fetched with the client's credentials, kept, and never shown", async () => {
  const { issuer, agent } = await withOAuth();
  const first = assertOk(await agent.call("read"));
  const granted = issuer.grants.length;
  for (let n = 0; n < 3; n++) assertOk(await agent.call("read"));
  assert.equal(issuer.grants.length, granted);
  assert.deepEqual(issuer.grants[0], {
    grant_type: "client_credentials",
    scope: "notes:read notes:write",
    client_id: "sluice",
    client_secret: SECRETS.CLIENT_SECRET,
  });
  assert.doesNotMatch(JSON.stringify([first, gateway.logs]), /granted-/);
});

test("an expired OAuth token is replaced, and without one nothing is sent", async () => {
  const { issuer, agent, upstream } = await withOAuth({ expires_in: 1 });
  assertOk(await agent.call("read"));
  await sleep(1000);
  assertOk(await agent.call("read"));
  assert.equal(new Set(upstream.calls().map(({ headers }) => headers.authorization)).size, 2);
  issuer.up = false;
  await sleep(1000);
  assertRefused(await agent.call("read"), "upstream_unavailable");
  assert.equal(upstream.received("tools/call").length, 2);
});

test("an OAuth token that the upstream refuses is dropped, so the next call works", async () => {
  const { issuer, agent } = await withOAuth();
  assertOk(await agent.call("read"));
  issuer.valid.clear();
  assertRefused(await agent.call("read"), "upstream_unavailable");
  assertOk(await agent.call("read"));
});

test("tenants never share an OAuth token", async () => {
  const { issuer, upstream } = await withOAuth({ secret: { acme: "ACME_TOKEN", globex: "GLOBEX_TOKEN" } });
  for (const tenant of ["acme", "globex", "acme"]) assertOk(await (await gateway.mintKey({ tenant })).call("read"));
  assert.deepEqual(
    upstream.calls().map(({ headers }) => issuer.valid.get(headers.authorization ?? "")),
    [SECRETS.ACME_TOKEN, SECRETS.GLOBEX_TOKEN, SECRETS.ACME_TOKEN],
  );
});
