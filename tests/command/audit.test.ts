// The record, from the command.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Shell } from "../support/command.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, until } from "../support/http.ts";
import { startUpstream } from "../support/upstream.ts";

const upstream = await startUpstream({ tools: { look: {} } });
const gateway = await startGateway({
  policy: `[limits]
calls_per_minute = 5000
loop_calls = 5000

[terms]
version = "1"
text = "Be careful."

[upstreams.notes]
url = "${upstream.url}"

[tools.look]
upstream = "notes"
effect = "read"
labels = { note = "args.note" }
`,
});
const shell = new Shell(gateway);
const agent = await gateway.mintKey({ name: "reader", tenant: "=HYPERLINK(1)" });
await shell.run(["call", "look", "note=first", "--accept-terms"], { env: { SLUICE_TOKEN: agent.token } });

const lines = (stdout: string): Json[] =>
  stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

test("a search takes the API's filters, a key's name and a relative time", async () => {
  await gateway.audit({ key: agent.id, tool: "look" });
  const found = await shell.json(["audit", "search", "--key", "reader", "--label", "note=first", "--since", "1h"]);
  assert.deepEqual(
    found.map(({ tool, outcome }: Json) => [tool, outcome]),
    [["look", "ok"]],
  );
  assert.deepEqual(await shell.json(["audit", "search", "--until", "1h"]), []);
  assert.match((await shell.run(["audit", "search", "--tool", "look"])).stdout, /look +query +ok .*note=first/);
  assert.match((await shell.run(["audit", "consents"])).stdout, /sluice\/\d/);
});

test("following prints each row once, also one that arrives after a newer one", async () => {
  const slow = Promise.withResolvers<void>();
  upstream.script.intercept = async ({ args }) => void (args?.note === "slow" && (await slow.promise));
  let stdout = "";
  const child = shell.start(["audit", "follow", "--tool", "look", "--json"]);
  child.stdout.on("data", (chunk) => {
    stdout += chunk;
  });
  const printed = (note: string) => until(`the row of ${note}`, () => stdout.includes(`"${note}"`));
  await printed("first");
  const late = agent.call("look", { note: "slow" });
  await until("the slow call", () => upstream.requests.some(({ args }) => args?.note === "slow"));
  await agent.call("look", { note: "quick" });
  await printed("quick");
  slow.resolve();
  await late;
  await printed("slow");
  assert.deepEqual(
    lines(stdout).map(({ labels }) => labels.note),
    ["first", "quick", "slow"],
  );
});

test("an export holds every row across pages, and no cell of it is a formula", async () => {
  for (let round = 0; round < 21; round++) {
    await Promise.all(Array.from({ length: 50 }, () => agent.call("look", { note: "a;=1+1" })));
  }
  const { rows: total } = (await gateway.admin("GET", `/admin/audit/verify?key=${agent.id}`)).body;
  const rows = lines((await shell.run(["audit", "export", "--key", "reader"])).stdout);
  assert.deepEqual(
    rows.map(({ seq }) => seq),
    Array.from({ length: total }, (_, index) => index + 1),
  );
  assert.equal(lines((await shell.run(["audit", "export", "--label", "note=a;=1+1"])).stdout).length, 1050);
  assert.equal(lines((await shell.run(["audit", "export", "--consents"])).stdout)[0].version, "1");

  await shell.run(["audit", "export", "-o", "all.csv"]);
  const csv = shell.read("all.csv");
  assert.match(csv, /^key_id,seq,at,tenant,.*,hash\nadmin,1,/);
  assert.match(csv, /,'=HYPERLINK\(1\),look,/);
  assert.doesNotMatch(csv, /(^|[,;])"?[=+@-]/m);
});

test("verifying covers every key and its consents, and finds a chain that was altered or wiped", async () => {
  const other = await gateway.mintKey();
  assert.equal((await shell.json(["audit", "verify"])).chains.length, 4);
  for (const { name } of await gateway.sql("SELECT name FROM sqlite_master WHERE type = 'trigger'")) {
    await gateway.sql(`DROP TRIGGER ${name}`);
  }
  await gateway.sql("UPDATE consents SET version = '2'");
  await gateway.sql("DELETE FROM audit WHERE key_id = ?", other.id);
  await gateway.sql("DELETE FROM chains WHERE key_id = ?", other.id);
  const { chains } = await shell.json(["audit", "verify"], { exits: 1 });
  const broken = chains.filter(({ status }: Json) => status === "broken");
  assert.deepEqual(broken.map(({ chain, key_id, broken_at }: Json) => [chain, key_id, broken_at]).sort(), [
    ["audit", other.id, 1],
    ["consents", agent.id, 1],
  ]);
  await shell.run(["audit", "verify", "--key", "admin"]);
  assert.match((await shell.run(["audit", "verify", "--consents"], { exits: 1 })).stdout, /1 chain, 1 broken/);
});
