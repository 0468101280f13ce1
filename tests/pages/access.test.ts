// The pages behind Cloudflare Access, for which a loopback issuer stands in.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { startIssuer } from "../support/issuer.ts";
import { echoTool, startNotes } from "../support/notes.ts";
import { statusOf } from "../support/outcomes.ts";
import { Visitor } from "./visitor.ts";

const [team, notes] = [await startIssuer("RS256"), await startNotes()];
const ACCESS = `[access]\nissuer = "${team.url}"\naudience = "aud-tag"`;
const gateway = await startGateway({ policy: notes.policy(ACCESS + echoTool("wire", "write", 'tier = "approve"')) });
for (const name of ["first", "second"]) {
  await gateway.admin("POST", "/admin/operators", { name, role: "approver", email: `${name}@example.com` });
}

async function through(name: string): Promise<Visitor> {
  const assertion = await team.sign({ aud: ["aud-tag"], email: `${name}@example.com` });
  return new Visitor(gateway, { "cf-access-jwt-assertion": assertion });
}

test("an operator decides without a token, but not without their own form's token and origin", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("wire");
  const [visitor, other, url] = [await through("first"), await through("second"), proposal.approval_url];
  const [csrf, decision] = [await visitor.formToken(url), "approve"];

  assert.equal((await visitor.post(url, { decision })).status, 403);
  assert.equal((await other.post(url, { csrf, decision })).status, 403);
  assert.equal((await visitor.post(url, { csrf, decision }, {})).status, 403);
  assert.equal(await statusOf(agent, proposal), "awaiting_approval");

  assert.equal((await visitor.post(url, { csrf, decision })).status, 303);
  assert.match((await visitor.get(url)).text, /Approved by first/);
});

test("someone who is no operator is refused, and can still sign in with a token", async () => {
  const visitor = await through("stranger");
  assert.equal((await visitor.get("/console")).status, 403);
  await visitor.signIn(gateway.vars.ADMIN_TOKEN ?? "");
  assert.equal((await visitor.get("/console")).status, 200);
});
