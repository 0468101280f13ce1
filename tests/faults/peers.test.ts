// Clients, upstreams and webhook receivers that hang up, hang, drip or never end.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Agent } from "../support/agent.ts";
import { distinct, eventOf, startAlerts } from "../support/alerts.ts";
import type { Exchange } from "../support/exchange.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort, until } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { assertOk, assertRefused } from "../support/results.ts";
import { textResult } from "../support/upstream.ts";

const UPSTREAM_BYTES = 500_000;

/** Writes `start`, and then `part` again and again until the caller hangs up. */
function endless(contentType: string, start: string, part: string) {
  return (_: unknown, { response }: Exchange) => {
    response.writeHead(200, { "content-type": contentType }).write(start);
    const timer = setInterval(() => response.write(part), 20);
    response.on("close", () => clearInterval(timer));
  };
}

const LOG = `data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"working"}}\n\n`;
const MISBEHAVIOURS = {
  hangs: () => {},
  drips: endless("application/json", '{"jsonrpc":"2.0","result":{"content":[],"a":"', "x"),
  chatters: endless("text/event-stream", LOG, LOG),
  floods: endless("text/event-stream", LOG, `: ${"x".repeat(100_000)}\n`),
};

const notes = await startNotes({
  ...Object.fromEntries(Object.entries(MISBEHAVIOURS).map(([name, run]) => [name, { run }])),
  huge: { run: () => textResult("x".repeat(UPSTREAM_BYTES)) },
});
const [alerts, dead] = [await startAlerts(), await startAlerts("dead")];
const direct = 'tier = "auto"';
const policy = (timeout: string) =>
  notes.policy(
    [
      `timeout = "${timeout}"`,
      ...[...Object.keys(MISBEHAVIOURS), "huge"].flatMap((name) => [
        notesTool(name, "write", direct),
        notesTool(`read_${name}`, "read", `name = "${name}"`),
      ]),
      echoTool("post", "write", direct),
      echoTool("tell", "write", 'tier = "notify"'),
      alerts.table(),
      dead.table('events = ["call.notified"]'),
    ].join(""),
    { upstream_bytes: UPSTREAM_BYTES },
  );
const gateway = await startGateway({
  policy: policy("30s"),
  vars: { ...alerts.vars, ...dead.vars, DEAD_WEBHOOK_URL: `http://127.0.0.1:${await freePort()}/` },
});

async function outcomes(agent: Agent, tool: string, count: number): Promise<string[]> {
  return (await gateway.audit({ key: agent.id, tool }, count)).map((row) => row.outcome);
}

test("a write outlives the client that hangs up on it, and is on record as it ended", async () => {
  const agent = await gateway.mintKey();
  const hold = notes.hold("echo");
  const hangUp = agent.abandon("tools/call", { name: "post", arguments: {} });
  await hold.reached();
  hangUp();
  assert.match(assertRefused(await agent.call("post"), "duplicate_write"), /still running/);
  hold.release();

  assert.deepEqual((await outcomes(agent, "post", 2)).sort(), ["ok", "refused"]);
  assert.deepEqual(
    notes.ran(agent, "echo").map((call) => call.cancelled),
    [false],
  );
});

test("a reply over upstream_bytes refuses a read, and never turns a write that ran into a failure", async () => {
  const agent = await gateway.mintKey();
  assertRefused(await agent.call("read_huge"), "result_too_large");
  assertOk(await agent.call("huge"));
  assertRefused(await agent.call("huge"), "duplicate_write");
});

test("an upstream that never finishes is cut off, and a write to it is unknown and not sent again", async (t) => {
  await gateway.pushPolicy(policy("2s"));
  const checks = Object.keys(MISBEHAVIOURS).map(async (tool) => {
    const agent = await gateway.mintKey();
    const [write, read] = await Promise.all([agent.call(tool), agent.call(`read_${tool}`)]);
    assertRefused(write, "outcome_unknown");
    assertRefused(read, tool === "floods" ? "result_too_large" : "upstream_unavailable");
    assertRefused(await agent.call(tool), "duplicate_write");
    assert.equal(notes.ran(agent, tool).length, 2);
    await until(`the connections of ${tool} to close`, () => notes.ran(agent, tool).every((call) => call.cancelled));
    assert.deepEqual(await outcomes(agent, tool, 2), ["unknown", "refused"]);
    await alerts.receiver.next(eventOf(agent, "outcome.unknown"));
  });
  t.after(() => gateway.pushPolicy(policy("30s")));
  await Promise.all(checks);
});

test("alerts for a dead receiver hold nothing up, outlive a crash, and arrive once it is replaced", async () => {
  const agent = await gateway.mintKey();
  for (const n of [1, 2, 3]) assertOk(await agent.call("tell", { n }));
  await alerts.receiver.next(eventOf(agent, "call.notified"));
  assert.deepEqual(await outcomes(agent, "tell", 3), ["ok", "ok", "ok"]);
  await until("a failed delivery", async () => (await gateway.list("/admin/deliveries")).length);

  await gateway.restart(dead.vars);
  await until("three alerts", () => distinct(dead.receiver.deliveries) === 3, 60_000);
  assert.ok(dead.receiver.deliveries.every((delivery) => delivery.verified));
});
