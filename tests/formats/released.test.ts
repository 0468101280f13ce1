// What an earlier release stored must open whole. Each archive here is a state folder that record.ts wrote.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { dataOf, refusalCode } from "../support/results.ts";

const archives = readdirSync(import.meta.dirname).filter((file) => file.endsWith(".tar.gz"));
assert.notEqual(archives.length, 0);

for (const archive of archives) {
  test(`the state folder ${archive} opens whole`, async () => {
    const state = mkdtempSync(join(tmpdir(), "sluice-"));
    execFileSync("tar", ["-xzf", join(import.meta.dirname, archive), "-C", state]);
    const facts = JSON.parse(readFileSync(join(state, "facts.json"), "utf8"));
    const gateway = await startGateway({ state, vars: facts.vars, examples: ["desk"] });

    const headers = { authorization: `Bearer ${facts.operatorToken}` };
    const verify = async (chain: string) =>
      (await gateway.admin("GET", `/admin/${chain}/verify?key=${facts.key.id}`, undefined, headers)).body;
    assert.deepEqual(await verify("audit"), { ok: true, rows: facts.rows });
    assert.deepEqual(await verify("consents"), { ok: true, rows: 1 });

    // This takes the token, the policy, its pins, the consent and the mask's handle.
    const agent = new Agent(`${gateway.url}/mcp`, facts.key);
    const { contacts } = dataOf(await agent.call("list_contacts", { phone: facts.mask }));
    assert.deepEqual(
      contacts.map(({ id, phone }: Record<string, string>) => [id, phone]),
      [["c_ana", facts.mask]],
    );
    assert.equal((await new Agent(agent.url, facts.revoked).request("tools/list")).status, 401);

    // An ended proposal is forgotten after seven days, and the open one expires after ten minutes.
    assert.match(
      refusalCode(await agent.confirm({ proposal_id: facts.proposals.sent })) ?? "",
      /^proposal_(used|not_found)$/,
    );
    assert.match(
      dataOf(await agent.call("get_proposal", { proposal_id: facts.proposals.open })).status,
      /^(proposed|expired)$/,
    );
    assert.deepEqual(await verify("audit"), { ok: true, rows: facts.rows + 3 });
  });
}
