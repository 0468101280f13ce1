// What a verified token may do, and what operators can do about its subject.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, until } from "../support/http.ts";
import { AUDIENCE, startIssuer } from "../support/issuer.ts";
import { bearer, changeKey } from "../support/operators.ts";
import { guard } from "../support/policy.ts";
import { assertOk, assertRefused, dataOf } from "../support/results.ts";

const gateway = await startGateway();
const issuer = await startIssuer();
const { upstream, agent: minted } = await guard(
  gateway,
  { tools: { whoami: {}, edit: {}, stall: { run: () => new Promise(() => {}) } } },
  {
    limits: { calls_per_minute: 6 },
    oauth: {
      issuer: issuer.url,
      audience: AUDIENCE,
      tenant: "claims.org",
      attrs: { flow: "claims.flow" },
      read_only: "has(claims.viewer) && claims.viewer",
    },
    tools: {
      whoami: { bind: { tenant: "key.tenant", flow: "key.attrs.flow" } },
      edit: { effect: "write", scope: "edit" },
      stall: {},
    },
  },
);

async function signedIn(claims: Json): Promise<Agent> {
  const token = await issuer.sign({ org: "acme", flow: "billing", scope: "edit", ...claims });
  return new Agent(`${gateway.url}/mcp`, { id: "", token });
}

function keyOf(subject: string): Promise<Json> {
  return until("the subject's key", async () =>
    (await gateway.list("/admin/keys")).find((key) => key.subject === subject),
  );
}

test("each call runs on its own token's claims", async () => {
  const [acme, globex] = [await signedIn({ sub: "both" }), await signedIn({ sub: "both", org: "globex", scope: "" })];
  assert.deepEqual(dataOf(await acme.call("whoami")), { tenant: "acme", flow: "billing" });
  assert.deepEqual(dataOf(await globex.call("whoami")), { tenant: "globex", flow: "billing" });
  assertRefused(await globex.call("edit"), "scope_missing");
  assertRefused(await (await signedIn({ viewer: true })).call("edit"), "read_only");
});

test("a claim that the mapping needs and lacks refuses the token", async () => {
  for (const claims of [
    { org: undefined },
    { org: null },
    { org: "" },
    { org: ["a"] },
    { flow: null },
    { viewer: "no" },
  ]) {
    const reply = await (await signedIn(claims)).request("tools/list");
    assert.equal(reply.status, 401, JSON.stringify(claims));
    assert.match(reply.error.message, /claims that cannot be used/);
  }
});

test("a subject's proposals outlast its token, and are no other subject's or tenant's", async () => {
  const proposal = await (await signedIn({ sub: "proposer" })).propose("edit", { text: "one" });
  assertRefused(await (await signedIn({ sub: "other" })).confirm(proposal), "proposal_not_found");
  assertRefused(await (await signedIn({ sub: "proposer", scope: "" })).confirm(proposal), "scope_missing");
  const again = await (await signedIn({ sub: "proposer" })).propose("edit", { text: "two" });
  assertOk(await (await signedIn({ sub: "proposer", jti: "renewed" })).confirm(again));

  const moved = await (await signedIn({ sub: "mover" })).propose("edit", { text: "three" });
  assertRefused(await (await signedIn({ sub: "mover", org: "globex" })).confirm(moved), "proposal_stale");
  assert.deepEqual(
    upstream.calls("edit").map(({ args }) => args.text),
    ["two"],
  );
});

test("a new token does not reset a subject's limits", async () => {
  const statuses = [];
  for (let jti = 0; jti < 7; jti++) {
    const agent = await signedIn({ sub: "busy", jti: `${jti}` });
    statuses.push((await agent.request("tools/call", { name: "whoami" })).status);
  }
  assert.deepEqual(statuses, [200, 200, 200, 200, 200, 200, 429]);
});

test("the body limit holds, and hanging up cancels a read, as with a key's token", async () => {
  const agent = await signedIn({});
  assert.equal(
    (await agent.request("tools/call", { name: "whoami", arguments: { pad: "a".repeat(70_000) } })).status,
    413,
  );
  const hangUp = agent.abandon("tools/call", { name: "stall" });
  const call = await until("the call to reach the upstream", () => upstream.calls("stall")[0]);
  hangUp();
  await until("the read to be cancelled", () => call.cancelled, 8000);
});

test("operators see a subject, can restrict it, and can revoke it for good", async () => {
  const agent = await signedIn({ sub: "leaver" });
  assertOk(await agent.call("whoami"));
  const key = await keyOf("leaver");
  assert.deepEqual([key.issuer, key.tenant, key.scopes], [issuer.url, "acme", ["edit"]]);
  assert.equal((await gateway.audit({ key: key.id }))[0].tool, "whoami");

  assert.equal((await gateway.admin("PATCH", `/admin/keys/${key.id}`, { scopes: ["pii"] })).status, 422);
  assert.equal((await gateway.admin("POST", `/admin/keys/${key.id}/rotate`)).status, 409);
  await changeKey(gateway, key, { read_only: true });
  assertRefused(await agent.call("edit"), "read_only");

  await gateway.admin("POST", `/admin/keys/${key.id}/revoke`);
  await gateway.evict(key.id);
  for (const revoked of [agent, await signedIn({ sub: "leaver", scope: "edit more" })]) {
    const reply = await revoked.request("tools/list");
    assert.equal(reply.status, 401);
    assert.match(reply.headers.get("www-authenticate") ?? "", /resource_metadata=/);
  }
});

test("a caller cannot present a grant of its own, nor open the operators' API with a token", async () => {
  const grant = {
    issuer: issuer.url,
    subject: "forged",
    scopes: ["edit"],
    tenant: "acme",
    attrs: {},
    read_only: false,
  };
  const forged = Buffer.from(JSON.stringify(grant)).toString("base64url");
  const { token } = await signedIn({});
  for (const path of ["/mcp", "/granted", "/mcp/../granted", "/mcp?/granted", "/command"]) {
    const outsider = new Agent(gateway.url + path, minted);
    const { status } = await outsider.request("tools/list", {}, { headers: { authorization: forged } });
    assert.equal(status, path === "/mcp" || path.includes("?") ? 401 : 404, path);
  }
  assert.equal((await gateway.admin("GET", "/admin/keys", undefined, bearer(token))).status, 401);
});
