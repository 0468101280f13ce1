// Which tools a key has, and with which arguments they reach the upstream.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { rejectedPush } from "../support/operators.ts";
import { assertAbsent, carryOut, toolNames } from "../support/outcomes.ts";
import { assertOk, assertRefused } from "../support/results.ts";

const notes = await startNotes({
  search: {
    inputSchema: {
      type: "object",
      required: ["tenant_id", "text"],
      properties: { tenant_id: { type: "string" }, text: { type: "string", maxLength: 10 } },
    },
  },
  purge: { annotations: { destructiveHint: true } },
  unnamed: {},
});
const TOOLS =
  "[tenants.frozen]\nread_only = true\n" +
  notesTool("search", "read", 'bind = { tenant_id = "key.tenant" }') +
  echoTool("look", "read") +
  echoTool("scoped", "read", 'scope = "notes:read"') +
  echoTool("launch", "write", 'enabled_by = "ENABLE_LAUNCH"') +
  ["auto", "notify", "confirm", "approve"].map((tier) => echoTool(tier, "write", `tier = "${tier}"`)).join("");
const gateway = await startGateway({ policy: notes.policy(TOOLS), vars: { ENABLE_LAUNCH: "true" } });

test("a tool that the policy does not name does not exist", async () => {
  const agent = await gateway.mintKey();
  assert.ok(!(await toolNames(agent)).includes("unnamed"));
  for (const name of ["unnamed", "echo", "LOOK"]) {
    assert.equal((await agent.request("tools/call", { name, arguments: {} })).error.code, -32602);
  }
  assert.equal(notes.calls("unnamed").length, 0);
});

test("a tool outside the key's scopes is not listed, and a call to it names the scope", async () => {
  const agent = await gateway.mintKey({ scopes: ["notes", "notes:read:all"] });
  assert.ok(!(await toolNames(agent)).includes("scoped"));
  assert.match(assertRefused(await agent.call("scoped"), "scope_missing"), /notes:read/);
  assert.partialDeepStrictEqual(await gateway.audit({ key: agent.id, tool: "scoped" }), [{ code: "scope_missing" }]);
});

for (const fields of [{ read_only: true }, { tenant: "frozen" }]) {
  test(`a key with ${JSON.stringify(fields)} reads, and writes at no tier`, async () => {
    const agent = await gateway.mintKey(fields);
    assertOk(await agent.call("look"));
    const names = await toolNames(agent);
    for (const tool of ["auto", "notify", "confirm", "approve"]) {
      assertRefused(await agent.call(tool), "read_only");
      assert.ok(!names.includes(tool), tool);
    }
    assert.ok(!names.includes("confirm_change"));
    assert.equal(notes.ran(agent, "echo").length, 1);
  });
}

test("confirm_change is marked destructive, so that clients ask first", async () => {
  const tools = await (await gateway.mintKey()).tools();
  assert.equal(tools.find((tool) => tool.name === "confirm_change").annotations.destructiveHint, true);
});

test("a bound argument is hidden, set from the key, and cannot be overridden in any spelling", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  assertAbsent(
    (await agent.tools()).find((tool) => tool.name === "search"),
    "tenant_id",
  );
  assertOk(await agent.call("search", { text: "a" }));
  assertOk(await agent.call("search", { text: "a", tenant_id: "acme" }));
  for (const tenant_id of ["globex", null, ["acme"]]) {
    assertRefused(await agent.call("search", { text: "a", tenant_id }), "argument_bound");
  }
  await agent.call("search", { text: "a", Tenant_ID: "globex" });
  for (const call of notes.ran(agent, "search")) assert.deepEqual(call.args, { text: "a", tenant_id: "acme" });
});

test("a key with nothing to bind is refused", async () => {
  const agent = await gateway.mintKey();
  assertRefused(await agent.call("search", { text: "a" }), "rule_failed");
  assert.equal(notes.ran(agent, "search").length, 0);
});

test("invalid arguments are named, and never reach the upstream", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  for (const args of [{}, { text: 5 }, { text: "far too long to pass" }]) {
    assert.match(assertRefused(await agent.call("search", args), "invalid_arguments"), /text/);
  }
  assert.equal(notes.ran(agent, "search").length, 0);
});

test("a destructive tool is exposed only where the policy opts in", async () => {
  assert.match(await rejectedPush(gateway, notes.policy(TOOLS + notesTool("purge", "write"))), /allow_destructive/);
  await gateway.pushPolicy(notes.policy(TOOLS + notesTool("purge", "write", "allow_destructive = true")));
  assertOk(await carryOut(await gateway.mintKey(), "purge"));
});

test("a switch that is anything but true hides its tool and stops its open proposals", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("launch");
  for (const ENABLE_LAUNCH of [undefined, "false"]) {
    await gateway.restart({ ENABLE_LAUNCH });
    assert.ok(!(await toolNames(agent)).includes("launch"));
    assertRefused(await agent.call("launch", { n: 1 }), "tool_disabled");
    assertRefused(await agent.confirm(proposal), "tool_disabled");
  }
  assert.equal(notes.ran(agent, "echo").length, 0);
});
