// Writes a state folder with this build, for later releases to open: node tests/formats/record.ts NAME
// Run it once for each release that changes a stored format, and never rewrite an old one.

import { execFileSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { readExample } from "../../scripts/example.ts";
import { startGateway } from "../support/gateway.ts";
import { assertOk, dataOf } from "../support/results.ts";

const name = process.argv[2] ?? "";
const desk = readExample("desk");
const settings = '[terms]\nversion = "1"\ntext = "Sample terms."\n[archive]\nafter = "3650d"';
const vars = Object.fromEntries(
  ["ADMIN_TOKEN", "SIGNING_SECRET", "DESK_TOKEN"].map((secret) => [secret, `dev-sample-${secret}-of-a-recorded-state`]),
);

test(`records the state folder ${name}`, async () => {
  const state = mkdtempSync(join(tmpdir(), "sluice-"));
  const gateway = await startGateway({ state, vars, examples: ["desk"], policy: `${desk.policy}\n${settings}` });
  const [agent, revoked] = [await gateway.mintKey(desk.key), await gateway.mintKey(desk.key)];
  await gateway.admin("POST", `/admin/keys/${revoked.id}/revoke`);
  const operator = (await gateway.admin("POST", "/admin/operators", { name: "sample auditor", role: "auditor" })).body;

  assertOk(await agent.call("confirm_terms", { version: "1" }));
  const [contact] = dataOf(await agent.call("get_contacts", { ids: ["c_ana"] })).contacts;
  const sent = await agent.propose("send_message", { contact_ids: ["c_ana"], text: "Sent" });
  assertOk(await agent.confirm(sent));
  const flushed = await gateway.audit({ key: agent.id }, 5);
  // This one's row is still in the key's journal when the runtime stops.
  const open = await agent.propose("send_message", { contact_ids: ["c_ana"], text: "Left open" });
  await gateway.miniflare.dispose();

  const facts = {
    vars,
    key: { id: agent.id, token: agent.token },
    revoked: { id: revoked.id, token: revoked.token },
    operatorToken: operator.token,
    mask: contact.phone,
    proposals: { sent: sent.proposal_id, open: open.proposal_id },
    rows: flushed.length + 1,
  };
  writeFileSync(join(state, "facts.json"), JSON.stringify(facts, null, 2));
  execFileSync("tar", [
    "-czf",
    join(import.meta.dirname, `${name}.tar.gz`),
    "--owner=0",
    "--group=0",
    "-C",
    state,
    ".",
  ]);
});
