// The verifier finds what someone who holds the database, but not the signing secret, did to it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { startNotes } from "../support/notes.ts";
import { addOperator } from "../support/operators.ts";
import { assertOk } from "../support/results.ts";
import { exported, hashOf, keyWithRows, LOOKUP, lookUp, tamper, verify } from "./chains.ts";

const notes = await startNotes();
const gateway = await startGateway({ policy: notes.policy(LOOKUP) });

/** A copy of row 2 under another number. */
const copy = (table: string, seq: number) => [
  `CREATE TABLE spare AS SELECT * FROM ${table} WHERE KEY AND seq = 2`,
  `UPDATE spare SET seq = ${seq}`,
  `INSERT INTO ${table} SELECT * FROM spare`,
  "DROP TABLE spare",
];
const move = (table: string, from: number, to: number) => `UPDATE ${table} SET seq = ${to} WHERE KEY AND seq = ${from}`;

/** What is done to a chain of four rows, and where that breaks it. */
const changes = (table: string, column: string): [string, number, string[]][] => [
  ["an edited row", 3, [`UPDATE ${table} SET ${column} = 'edited' WHERE KEY AND seq = 3`]],
  [
    "a time that is spelled another way",
    2,
    [`UPDATE ${table} SET at = replace(at, 'Z', '+00:00') WHERE KEY AND seq = 2`],
  ],
  ["a removed row", 2, [`DELETE FROM ${table} WHERE KEY AND seq = 2`]],
  ["a removed row with the gap closed", 3, [`DELETE FROM ${table} WHERE KEY AND seq = 3`, move(table, 4, 3)]],
  ["a row inserted in the middle", 3, [move(table, 4, 5), move(table, 3, 4), ...copy(table, 3)]],
  ["a row inserted at the end", 5, copy(table, 5)],
  ["a row inserted before the start", 1, copy(table, 0)],
  ["two rows that changed places", 2, [move(table, 2, 9), move(table, 3, 2), move(table, 9, 3)]],
  ["a cut-off tail", 3, [`DELETE FROM ${table} WHERE KEY AND seq >= 3`]],
  ["a chain that is gone", 1, [`DELETE FROM ${table} WHERE KEY`]],
];

async function assertFound(key: { id: string }, table: string, at: number, statements: string[]) {
  await tamper(gateway, key, ...statements);
  const { reason, ...verdict } = await verify(gateway, key, table);
  assert.deepEqual(verdict, { ok: false, rows: at - 1, broken_at: at });
  assert.match(reason, new RegExp(`^row ${at}: `));
}

for (const [change, at, statements] of changes("audit", "tool")) {
  test(`the audit's verifier finds ${change}`, async () => {
    await assertFound(await keyWithRows(gateway, 4), "audit", at, statements);
  });
}

test("operators' own actions form a chain too", async () => {
  await addOperator(gateway, "sample operator", "auditor");
  const admin = { id: "admin" };
  assert.deepEqual(
    (await exported(gateway, admin)).map((row) => row.tool),
    ["policy.push", "operator.add"],
  );
  await assertFound(admin, "audit", 2, ["UPDATE audit SET actor = 'another' WHERE KEY AND seq = 2"]);
});

test("rows that come after a cut do not hide it", async () => {
  const agent = await keyWithRows(gateway, 4);
  await tamper(gateway, agent, "DELETE FROM audit WHERE KEY AND seq = 4");
  await lookUp(agent, 2);
  assert.equal((await verify(gateway, agent)).broken_at, 4);
});

test("a key that does not exist is an error, not a sound chain", async () => {
  for (const path of ["audit/verify", "audit/export", "consents/verify"]) {
    assert.equal((await gateway.admin("GET", `/admin/${path}?key=key_0000000000000000`)).status, 404);
    assert.equal((await gateway.admin("GET", `/admin/${path}`)).status, 422);
  }
});

test("a long chain is verified and exported in parts, and a cursor cannot be made up or moved", async () => {
  const [agent, other] = [await keyWithRows(gateway, 2), await keyWithRows(gateway, 1)];
  const [minted, last] = await exported(gateway, agent);
  const secret = gateway.vars.SIGNING_SECRET as string;
  assert.equal(hashOf(secret, minted.hash, last), last.hash);

  const rows = 30_000;
  const hashes = [last.hash];
  for (let seq = 3; seq <= rows; seq++) hashes.push(hashOf(secret, hashes.at(-1), { ...last, seq }));
  const columns = Object.keys(last).map((name) => ({ seq: "more.key + 2", hash: "more.value" })[name] ?? name);
  const lengthen = `INSERT INTO audit SELECT ${columns} FROM audit, json_each(?) more WHERE key_id = ? AND seq = 2 AND more.key > 0`;
  const short = hashes.slice(0, 15_000);
  await gateway.sql(lengthen, JSON.stringify(short), agent.id);
  await gateway.sql(lengthen.replace("key + 2", "key + 15001"), JSON.stringify(hashes.slice(14_999)), agent.id);

  const { body: first } = await gateway.admin("GET", `/admin/audit/verify?key=${agent.id}`);
  assert.ok(first.ok && first.rows < rows, JSON.stringify(first));
  assert.deepEqual(await verify(gateway, agent, "audit", first.next_cursor), { ok: true, rows });
  for (const query of [`key=${other.id}&cursor=${first.next_cursor}`, `key=${agent.id}&cursor=e30.AAAA`]) {
    assert.equal((await gateway.admin("GET", `/admin/audit/verify?${query}`)).status, 422);
  }
  assert.deepEqual(
    (await exported(gateway, agent)).map((row) => row.hash),
    [minted.hash, ...hashes],
  );
});

test("the consent ledger's verifier", async (t) => {
  const cases = await Promise.all(
    changes("consents", "version").map(async (change) => ({ change, agent: await gateway.mintKey() })),
  );
  for (const version of ["1", "2", "3", "4"]) {
    await gateway.pushPolicy(notes.policy(`${LOOKUP}[terms]\nversion = "${version}"\ntext = "Sample terms."`));
    for (const { agent } of cases) assertOk(await agent.call("confirm_terms", { version }));
  }
  for (const {
    change: [change, at, statements],
    agent,
  } of cases) {
    await t.test(`finds ${change}`, async () => {
      assert.deepEqual(await verify(gateway, agent, "consents"), { ok: true, rows: 4 });
      await assertFound(agent, "consents", at, statements);
    });
  }
});
