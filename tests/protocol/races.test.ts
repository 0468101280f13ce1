// Requests that overlap: a client that retries, many proposals at once, and a change of mind while `inspect` is out.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { until } from "../support/http.ts";
import { guard } from "../support/policy.ts";
import { assertRefused, refusalCode } from "../support/results.ts";
import { jsonResult, type Script } from "../support/upstream.ts";

const gateway = await startGateway();

/** A watched write and its inspection. `hold` makes one of the two wait until it is released. */
async function start(write = {}) {
  const script: Script = { tools: { look: {}, send: {} } };
  const send = { effect: "write", inspect: { tool: "look", args: "{'to': args.to}" }, watch: "state", ...write };
  const { agent, upstream } = await guard(gateway, script, { limits: { loop_calls: 100 }, tools: { look: {}, send } });
  const hold = (tool: string) => {
    const { promise, resolve: release } = Promise.withResolvers<void>();
    const before = upstream.calls(tool).length;
    script.tools = { ...script.tools, [tool]: { run: (args) => promise.then(() => jsonResult(args)) } };
    const reached = (count = 1) =>
      until(`${count} held calls of ${tool}`, () => upstream.calls(tool).length >= before + count);
    return { reached, release };
  };
  return { agent, upstream, hold };
}

test("a write that timed out at the client and is sent again runs once", async () => {
  const { agent, upstream, hold } = await start({ tier: "auto" });
  const send = hold("send");
  const hangUp = agent.abandon("tools/call", { name: "send", arguments: { to: "a" } });
  await send.reached();
  hangUp();

  assertRefused(await agent.call("send", { to: "a" }), "duplicate_write");
  send.release();
  await gateway.audit({ key: agent.id, tool: "send", outcome: "ok" });
  assertRefused(await agent.call("send", { to: "a" }), "duplicate_write");
  assert.equal(upstream.calls("send").length, 1);
});

test("a confirmation that timed out at the client cannot be proposed again", async () => {
  const { agent, upstream, hold } = await start();
  const proposal = await agent.propose("send", { to: "a" });
  const send = hold("send");
  const hangUp = agent.abandon("tools/call", {
    name: "confirm_change",
    arguments: { proposal_id: proposal.proposal_id },
  });
  await send.reached();
  hangUp();

  assertRefused(await agent.call("send", { to: "a" }), "duplicate_write");
  send.release();
  assertRefused(await agent.confirm(proposal), "proposal_used");
  assert.equal(upstream.calls("send").length, 1);
});

test("of 30 proposals whose inspections end together, 20 open", async () => {
  const { agent, hold } = await start();
  const look = hold("look");
  const calls = Array.from({ length: 30 }, (_, to) => agent.call("send", { to }));
  await look.reached(30);
  look.release();
  const outcomes = (await Promise.all(calls)).map((result) => refusalCode(result) ?? result.structuredContent.status);
  assert.deepEqual(outcomes.sort(), [...Array(20).fill("proposed"), ...Array(10).fill("too_many_proposals")]);
});

test("a proposal cancelled while its confirmation inspects sends nothing", async () => {
  const { agent, upstream, hold } = await start();
  const proposal = await agent.propose("send", { to: "a" });
  const look = hold("look");
  const confirmation = agent.confirm(proposal);
  await look.reached();
  await agent.call("cancel_proposal", { proposal_id: proposal.proposal_id });
  look.release();
  assertRefused(await confirmation, "proposal_cancelled");
  assert.equal(upstream.calls("send").length, 0);
});

test("a key revoked while its confirmation inspects sends nothing", async () => {
  const { agent, upstream, hold } = await start();
  const { proposal_id } = await agent.propose("send", { to: "a" });
  const look = hold("look");
  const confirmation = agent.request("tools/call", { name: "confirm_change", arguments: { proposal_id } });
  await look.reached();
  assert.equal((await gateway.admin("POST", `/admin/keys/${agent.id}/revoke`)).status, 200);
  look.release();
  const reply = await confirmation;
  assert.ok(reply.status === 401 || refusalCode(reply.result), reply.text);
  assert.equal(upstream.calls("send").length, 0);
});
