// The cron's sweep: it finds the keys whose alarms were lost, and stops visiting those that are idle.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { echoTool, startNotes } from "../support/notes.ts";
import { keyWithRows, LOOKUP, lookUp } from "./chains.ts";

const notes = await startNotes();
const gateway = await startGateway({ policy: notes.policy(LOOKUP + echoTool("edit", "write")) });

const inMinutes = (minutes: number) => new Date(Date.now() + minutes * 60_000);

async function nextVisit(key: { id: string }): Promise<string | null> {
  return (await gateway.sql("SELECT sweep_at FROM chains WHERE key_id = ?", key.id))[0]?.sweep_at;
}

test("rows whose alarm was lost reach the database on the next sweep", async () => {
  const agent = await gateway.mintKey();
  const stored = async () => (await gateway.sql("SELECT seq FROM audit WHERE key_id = ?", agent.id)).length;
  await gateway.sql("CREATE TRIGGER outage BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'outage'); END");
  await lookUp(agent, 2);
  await until("the key to be on the sweep's list", () => nextVisit(agent));
  await gateway.loseAlarms();
  await gateway.sql("DROP TRIGGER outage");

  // Longer than an alarm would have taken.
  await sleep(4000);
  assert.equal(await stored(), 0);
  await gateway.cron(inMinutes(11));
  assert.equal(await stored(), 3);
});

test("a key stays on the list while it has work or was used lately, and its next call puts it back", async () => {
  const [idle, proposing] = [await keyWithRows(gateway, 2), await keyWithRows(gateway, 2)];
  await proposing.propose("edit");
  await lookUp(idle, 1);
  await until("both keys to be on the list", async () => (await nextVisit(idle)) && nextVisit(proposing));
  // Each call reports itself a second later, which must not cross the sweeps below.
  await sleep(1500);

  await gateway.cron(inMinutes(11));
  assert.ok(await nextVisit(idle));
  await gateway.cron(inMinutes(120));
  assert.equal(await nextVisit(idle), null);
  assert.ok(await nextVisit(proposing));

  await lookUp(idle, 1);
  await until("the key to be back on the list", () => nextVisit(idle));
});
