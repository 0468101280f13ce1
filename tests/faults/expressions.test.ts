// Expressions that are too deep or too costly. Only the real Wasm stack and memory show whether they are survived.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { policyFor } from "../support/policy.ts";
import { assertOk, assertRefused, refusalCode } from "../support/results.ts";
import { startUpstream } from "../support/upstream.ts";

const upstream = await startUpstream({ tools: { read: {} } });
const gateway = await startGateway();
const agent = await gateway.mintKey();
const requiring = (that: string) => policyFor(upstream, { tools: { read: { loop_calls: 100, require: [{ that }] } } });

const SHAPES: Record<string, (depth: number) => string> = {
  parentheses: (depth) => `${"(".repeat(depth)}true${")".repeat(depth)}`,
  lists: (depth) => `${"[".repeat(depth)}${"]".repeat(depth)} != []`,
  macros: (depth) => `${"[1].all(x,".repeat(depth)}true${")".repeat(depth)}`,
  sums: (depth) => `${"1+".repeat(depth)}1 > 0`,
  calls: (depth) => `'a'${".trim()".repeat(depth)} == 'a'`,
  fields: (depth) => `true || args${".a".repeat(depth)}`,
};

for (const [name, shape] of Object.entries(SHAPES)) {
  test(`deep ${name} are evaluated, or rejected at the push`, { timeout: 30_000 }, async () => {
    for (const depth of [12, 30, 45, 90, 350, 2000]) {
      const { status, text } = await gateway.admin("PUT", "/admin/policy", requiring(shape(depth)));
      assert.ok(status === 200 || (status === 422 && depth > 12), `depth ${depth} gave ${status}: ${text}`);
      if (status === 200) assertOk(await agent.call("read"));
    }
  });
}

test("a caller cannot make an expression take all of the memory", { timeout: 60_000 }, async () => {
  await gateway.pushPolicy(requiring("size(lists.range(args.n)) > 0"));
  assertRefused(await agent.call("read", { n: 2 ** 31 }), "rule_failed");
  assert.equal(refusalCode(await agent.call("read", { n: 1 })), undefined);
});
