// An agent that calls one tool over and over is stopped, and an operator is told once.

import assert from "node:assert/strict";
import { test } from "node:test";
import { distinct, eventOf, startAlerts } from "../support/alerts.ts";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { echoTool, startNotes } from "../support/notes.ts";
import { atOnce, carryOut, tally, waitOf } from "../support/outcomes.ts";
import { assertOk, assertRefused } from "../support/results.ts";

const notes = await startNotes();
const { receiver, vars, table } = await startAlerts();
const TOOLS =
  table() +
  echoTool("post", "write") +
  echoTool("poll", "read") +
  echoTool("other", "read") +
  echoTool("rare", "read", "loop_calls = 2");
const gateway = await startGateway({ vars, policy: `[upstreams.notes]\nurl = "${notes.url}"\n${TOOLS}` });

test("the 21st call of a tool in a minute blocks that tool, for that key, for a minute", async () => {
  const agent = await gateway.mintKey();
  assert.deepEqual(tally(await atOnce(30, (n) => agent.call("poll", { n }))), { ok: 20, loop_detected: 10 });
  const blocked = await agent.call("poll");
  assert.match(assertRefused(blocked, "loop_detected"), /poll/);
  assert.ok(waitOf(blocked) > 45 && waitOf(blocked) <= 60, `${waitOf(blocked)} s`);

  assertOk(await agent.call("other"));
  assertOk(await (await gateway.mintKey()).call("poll"));
});

test("an episode raises one alert, and both outlast eviction", async () => {
  const agent = await gateway.mintKey();
  assert.deepEqual(tally(await atOnce(6, () => agent.call("rare"))), { ok: 2, loop_detected: 4 });
  const alert = await receiver.next(eventOf(agent, "loop.detected"));
  assert.equal(alert.body.data.tool, "rare");

  await gateway.audit({ key: agent.id }, 6);
  await gateway.evict(agent.id);
  assertRefused(await agent.call("rare"), "loop_detected");

  // Alerts leave in order, so once that of a later episode is here, a second one of the first would be too.
  await atOnce(21, () => agent.call("poll"));
  await receiver.next((delivery) => eventOf(agent, "loop.detected")(delivery) && delivery.body.data.tool === "poll");
  assert.equal(distinct(receiver.deliveries.filter(eventOf(agent, "loop.detected"))), 2);
});

test("twenty writes in a minute can be proposed and confirmed, and the next is a loop", async () => {
  const agent = await gateway.mintKey();
  assert.deepEqual(tally(await atOnce(20, (n) => carryOut(agent, "post", { n }))), { ok: 20 });
  assertRefused(await agent.call("post", { n: 20 }), "loop_detected");
});

test("a block ends on time though the agent keeps calling, and the next episode alerts again", async () => {
  await gateway.pushPolicy(notes.policy(TOOLS, { loop_window: "2s" }));
  const agent = await gateway.mintKey();
  assert.deepEqual(tally(await atOnce(3, () => agent.call("rare"))), { ok: 2, loop_detected: 1 });
  await until("the block to end", async () => !(await agent.call("rare")).isError, 5000);

  assert.ok(tally(await atOnce(3, () => agent.call("rare"))).loop_detected);
  await until("a second alert", () => distinct(receiver.deliveries.filter(eventOf(agent, "loop.detected"))) === 2);
});
