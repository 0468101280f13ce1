// The official client signs in at a real OpenID provider, knowing only the gateway's URL, as a hosted client does.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  Client,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { startGateway } from "../support/gateway.ts";
import { type Json, listen } from "../support/http.ts";
import { callerOf } from "../support/notes.ts";
import { guard } from "../support/policy.ts";
import { dataOf, type ToolResult } from "../support/results.ts";

const SCOPES = "notes:read notes:write";
const REDIRECT = "http://127.0.0.1/callback";

test("a client finds the provider, registers, signs in, and completes a read and a confirmed write", async () => {
  const gateway = await startGateway();
  const endpoint = new URL(`${gateway.url}/mcp`);
  const issuer = await startProvider();
  const bind = { tenant_id: "key.tenant" };
  const { upstream } = await guard(
    gateway,
    { tools: { get_note: {}, edit_note: {} } },
    {
      oauth: { issuer, audience: endpoint.href, tenant: "claims.org" },
      tools: { get_note: { scope: "notes:read", bind }, edit_note: { effect: "write", scope: "notes:write", bind } },
    },
  );

  const { authProvider, kept } = signInState();
  const newClient = () => new Client({ name: "hosted-client", version: "1.0.0" });
  const first = new StreamableHTTPClientTransport(endpoint, { authProvider });
  await assert.rejects(newClient().connect(first), UnauthorizedError);
  await first.finishAuth(await browse(kept.authorization));

  const client = newClient();
  await client.connect(new StreamableHTTPClientTransport(endpoint, { authProvider }));
  after(() => client.close());
  const call = async (name: string, args: Json) =>
    dataOf((await client.callTool({ name, arguments: args })) as ToolResult);
  assert.deepEqual(await call("get_note", { id: "n1" }), { id: "n1", tenant_id: "acme" });
  const { proposal_id } = await call("edit_note", { text: "hello" });
  assert.deepEqual(await call("confirm_change", { proposal_id }), { text: "hello", tenant_id: "acme" });

  assert.equal(upstream.calls("edit_note").length, 1);
  const { body: key } = await gateway.admin("GET", `/admin/keys/${callerOf(upstream.calls()[0]).key_id}`);
  assert.deepEqual([key.issuer, key.subject, key.scopes.join(" ")], [issuer, "sample-user", SCOPES]);
  const seen = JSON.stringify([upstream.requests.map(({ headers, body }) => [headers, body]), gateway.logs]);
  assert.ok(!seen.includes(kept.tokens.access_token.split(".")[2]), "the token went upstream or into the log");
  assert.ok(upstream.requests.every(({ headers }) => !headers.authorization));
});

/** A provider with open registration, whose one user agrees to everything. Returns its issuer. */
async function startProvider(): Promise<string> {
  const { url } = await listen(async (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return provider.callback()(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "sample-user", clientId: String(params.client_id) });
    grant.addOIDCScope(String(params.scope));
    grant.addResourceScope(String(params.resource), String(params.scope));
    const result = { login: { accountId: "sample-user" }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  });
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider: Provider = new Provider(url, {
    jwks: { keys: [await exportJWK(privateKey)] },
    scopes: ["openid", ...SCOPES.split(" ")],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    extraTokenClaims: () => ({ org: "acme" }),
    ttl: { AccessToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: SCOPES, accessTokenFormat: "jwt" }),
      },
    },
  });
  return url;
}

/** What a client keeps while it signs in. */
function signInState(): { authProvider: OAuthClientProvider; kept: Json } {
  const kept: Json = {};
  const keep = (name: string) => (value: unknown) => void Object.assign(kept, { [name]: value });
  const authProvider: OAuthClientProvider = {
    redirectUrl: REDIRECT,
    clientMetadata: {
      redirect_uris: [REDIRECT],
      grant_types: ["authorization_code"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => kept.client,
    saveClientInformation: keep("client"),
    tokens: () => kept.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: keep("verifier"),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: keep("discovery"),
    redirectToAuthorization: keep("authorization"),
  };
  return { authProvider, kept };
}

/** Follows the provider's redirects as a browser would, and returns what it sends back to the client. */
async function browse(url: URL, cookies: string[] = []): Promise<URLSearchParams> {
  if (url.href.startsWith(REDIRECT)) return url.searchParams;
  const response = await fetch(url, { redirect: "manual", headers: { cookie: cookies.join("; ") } });
  const next = response.headers.get("location") ?? assert.fail(await response.text());
  const set = response.headers.getSetCookie().map((cookie) => cookie.replace(/;.*/, ""));
  return browse(new URL(next, url), [...set, ...cookies]);
}
