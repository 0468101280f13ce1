// Old rows move to the bucket, and the chain can still be verified and exported whole.

import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { type Gateway, startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { startNotes } from "../support/notes.ts";
import { daysFromNow, exported, keyWithRows, LOOKUP, lookUp, tamper, verify } from "./chains.ts";

const notes = await startNotes();
const policy = (settings = "") => notes.policy(`${LOOKUP}[archive]\n${settings}`);
const gateway = await startGateway({ archive: true, policy: policy("segment_rows = 3") });
const DUE = daysFromNow(92);
// The push's own row would otherwise arrive during some test, and take a turn in its run.
await gateway.audit({ key: "admin" });

const bucket = (): Promise<Json> => gateway.miniflare.getR2Bucket("ARCHIVE");

async function objectsOf(key: { id: string }): Promise<string[]> {
  return (await (await bucket()).list({ prefix: `audit/${key.id}/` })).objects.map((object: Json) => object.key);
}

async function count(table: string, key: { id: string }, on: Gateway = gateway): Promise<number> {
  return (await on.sql(`SELECT count(*) AS n FROM ${table} WHERE key_id = ?`, key.id))[0].n;
}

/** A key with six rows, in two objects. */
async function archivedKey() {
  const agent = await keyWithRows(gateway, 6);
  await gateway.cron(DUE);
  assert.equal(await count("audit", agent), 0);
  const [first, second] = await objectsOf(agent);
  return { agent, first, second };
}

async function assertBroken(key: { id: string }, at: number, cause: RegExp) {
  const { ok, broken_at, reason } = await verify(gateway, key);
  assert.deepEqual([ok, broken_at], [false, at]);
  assert.match(reason, cause);
}

test("rows leave when they are old, with their labels, and the chain carries on", async () => {
  const agent = await keyWithRows(gateway, 7);
  const rows = await exported(gateway, agent);
  await gateway.cron(daysFromNow(89));
  assert.deepEqual(
    [await count("audit", agent), await count("audit_labels", agent), await objectsOf(agent)],
    [7, 6, []],
  );

  await gateway.cron(DUE);
  assert.deepEqual([await count("audit", agent), await count("audit_labels", agent)], [0, 0]);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 7 });
  assert.deepEqual(await exported(gateway, agent), rows);
  const object = await (await bucket()).get((await objectsOf(agent))[0]);
  assert.deepEqual((await object.text()).trimEnd().split("\n").map(JSON.parse), rows.slice(0, 3));

  await lookUp(agent, 2);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 9 });
  assert.deepEqual(
    (await exported(gateway, agent)).map((row) => row.seq),
    [1, 2, 3, 4, 5, 6, 7, 8, 9],
  );
  const chains = await gateway.list("/admin/audit/chains");
  assert.deepEqual(
    chains.find((chain) => chain.key_id === agent.id),
    { key_id: agent.id, rows: 9, archived: 7 },
  );

  await assert.rejects(gateway.sql("DELETE FROM audit WHERE key_id = ?", agent.id), /until they are archived/);
  await assert.rejects(gateway.sql("DELETE FROM checkpoints"), /cannot be deleted/);
  await assert.rejects(gateway.sql("UPDATE checkpoints SET seq = seq + 100"), /cannot be changed/);
});

test("one run does a bounded amount, and runs at once lose and repeat nothing", async () => {
  const agent = await keyWithRows(gateway, 48);
  const rows = await exported(gateway, agent);
  await gateway.cron(DUE);
  assert.ok((await count("audit", agent)) >= 48 - 5 * 3);
  for (let round = 0; round < 10 && (await count("audit", agent)); round++) {
    await Promise.all([gateway.cron(DUE), gateway.cron(DUE), verify(gateway, agent).then(({ ok }) => assert.ok(ok))]);
  }
  assert.deepEqual([await count("audit", agent), await count("checkpoints", agent)], [0, 16]);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 48 });
  assert.deepEqual(await exported(gateway, agent), rows);
});

test("a run that fails after the copy prunes nothing, and the next one finishes", async () => {
  while ((await gateway.sql("SELECT 1 FROM audit LIMIT 1")).length > 0) await gateway.cron(DUE);
  const agent = await keyWithRows(gateway, 3);
  await gateway.sql("CREATE TRIGGER outage BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'outage'); END");
  await gateway.cron(DUE);
  await gateway.sql("DROP TRIGGER outage");
  const counts = () => Promise.all(["audit", "audit_labels", "checkpoints"].map((table) => count(table, agent)));
  assert.deepEqual([await counts(), (await objectsOf(agent)).length], [[3, 2, 0], 1]);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 3 });

  await gateway.cron(DUE);
  assert.deepEqual([await counts(), (await objectsOf(agent)).length], [[0, 0, 1], 1]);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows: 3 });
});

test("a missing or altered object breaks the chain, and the export says so", async () => {
  const { agent, first, second } = await archivedKey();
  await (await bucket()).delete(second);
  await assertBroken(agent, 4, /is missing/);
  assert.equal((await gateway.admin("GET", `/admin/audit/export?key=${agent.id}&cursor=3`)).status, 409);

  const text = await (await (await bucket()).get(first)).text();
  await (await bucket()).put(first, text.replace("lookup", "lookUp"));
  await assertBroken(agent, 1, /altered/);
});

test("a checkpoint that is forged, edited or removed is found", async () => {
  const forged = await keyWithRows(gateway, 4);
  const [, { at, hash }] = await exported(gateway, forged);
  await gateway.sql("INSERT INTO checkpoints VALUES (1, ?, 1, 2, ?, 0, '', ?, ?)", forged.id, hash, at, hash);
  await gateway.sql("DELETE FROM audit WHERE key_id = ? AND seq <= 2", forged.id);
  await assertBroken(forged, 1, /is missing/);

  const [edited, removed] = [(await archivedKey()).agent, (await archivedKey()).agent];
  assert.equal(await count("audit", forged), 2, "nothing is archived on top of a forged checkpoint");
  await tamper(gateway, edited, "UPDATE checkpoints SET hash = sha256 WHERE KEY AND seq = 6");
  await assertBroken(edited, 4, /not signed/);
  await tamper(gateway, removed, "DELETE FROM checkpoints WHERE KEY AND seq = 6");
  await assertBroken(removed, 4, /cut off/);
  await tamper(gateway, edited, "DELETE FROM checkpoints WHERE KEY AND seq = 3");
  await assertBroken(edited, 1, /checkpoint is missing/);
});

test("a row that is inserted behind a checkpoint is found", async () => {
  const { agent } = await archivedKey();
  const row = { ...(await exported(gateway, agent))[4], argument_names: "[]", labels: "{}" };
  await gateway.sql(`INSERT INTO audit VALUES (${Object.keys(row).map(() => "?")})`, ...Object.values(row));
  await assertBroken(agent, 5, /inserted/);
});

test("a broken chain stays in the database from the break on, and holds up no other", async () => {
  const [broken, sound] = [await keyWithRows(gateway, 6), await keyWithRows(gateway, 2)];
  await tamper(gateway, broken, "UPDATE audit SET tool = 'edited' WHERE KEY AND seq = 3");
  for (let run = 0; run < 2; run++) await gateway.cron(DUE);
  assert.deepEqual([await count("audit", broken), await count("audit", sound)], [4, 0]);
  await assertBroken(broken, 3, /altered/);
  assert.match((await gateway.logLine({ method: "archive", key_id: broken.id })).fault, /broken at row 3/);
  const { checks } = (await gateway.admin("GET", "/admin/doctor")).body;
  const { status, message } = checks.find((check: Json) => check.name === "archive");
  assert.ok(status === "fail" && message.includes(broken.id), message);
});

test("a database that is filling up archives rows early, until it has room again", async () => {
  const crowded = await startGateway({ archive: true, policy: policy("database_mb = 1") });
  await crowded.sql("CREATE TABLE ballast AS SELECT zeroblob(900000) AS bytes");
  const agent = await keyWithRows(crowded, 3);
  await crowded.cron();
  assert.equal(await count("audit", agent, crowded), 3);
  await crowded.cron(daysFromNow(0.1));
  assert.equal(await count("audit", agent, crowded), 0);

  await crowded.sql("DELETE FROM ballast");
  const later = await keyWithRows(crowded, 3);
  await crowded.cron(daysFromNow(0.1));
  assert.equal(await count("audit", later, crowded), 3);
});

test("a bucket that fails to store a copy costs no row", async () => {
  const failing = await startGateway({ archive: true, policy: policy() });
  const agent = await keyWithRows(failing, 3);
  // A file stands where the local bucket would make its directory.
  const obstacle = join(failing.state, "r2", "ARCHIVE");
  mkdirSync(join(failing.state, "r2"), { recursive: true });
  writeFileSync(obstacle, "");
  await failing.cron(DUE);
  assert.match((await failing.logLine({ message: "fault", method: "archive" })).fault, /the bucket failed/);
  assert.deepEqual([await count("audit", agent, failing), await count("checkpoints", agent, failing)], [3, 0]);

  rmSync(obstacle);
  await failing.cron(DUE);
  assert.equal(await count("audit", agent, failing), 0);
});

test("with no bucket nothing is pruned", async () => {
  const plain = await startGateway({ policy: policy() });
  const agent = await keyWithRows(plain, 3);
  await plain.cron(DUE);
  assert.deepEqual([await count("audit", agent, plain), await count("checkpoints", agent, plain)], [3, 0]);
});
