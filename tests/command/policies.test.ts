// The policies that ship for public servers, against those servers.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../../scripts/runtime.ts";
import type { Agent } from "../support/agent.ts";
import { startBridge } from "../support/bridge.ts";
import { Shell } from "../support/command.ts";
import { startGateway } from "../support/gateway.ts";
import { assertOk, assertRefused, dataOf } from "../support/results.ts";

const gateway = await startGateway();
const shell = new Shell(gateway);
const at = (name: string) => join(shell.directory, name);
const [files, memory] = await Promise.all([
  startBridge("mcp-server-filesystem", [shell.directory]),
  startBridge("mcp-server-memory", [], { MEMORY_FILE_PATH: at("memory.jsonl") }),
]);

/** Runs a shipped policy's cases on the server's real schemas, pushes it, and returns an agent. */
async function guard(name: string, url: string): Promise<Agent> {
  const shipped = (ending: string) => join(ROOT, "policies", name + ending);
  const policy = shell.write(
    `${name}.toml`,
    readFileSync(shipped(".toml"), "utf8").replace(/^url = .*/m, `url = "${url}"`),
  );
  assert.deepEqual((await shell.json(["policy", "check", policy, "--save-pins"])).warnings, []);
  assert.deepEqual((await shell.json(["policy", "test", policy, shipped(".cases.toml")])).open_schemas, []);
  await shell.run(["policy", "push", policy]);
  return gateway.mintKey();
}

test("init leaves the filesystem server's destructive tools out", async () => {
  const { tools } = await shell.json(["policy", "init", files]);
  const left = tools.filter(({ treatment }: { treatment: string }) => treatment === "commented out");
  assert.deepEqual(
    left.map(({ tool }: { tool: string }) => tool),
    ["edit_file", "move_file", "write_file"],
  );
  await shell.run(["policy", "push"]);
  assert.match((await shell.run(["call", "list_directory", `path=${shell.directory}`])).stdout, /policy\.toml/);
});

test("the filesystem policy lets an agent work on a source tree, and lose nobody's file", async () => {
  const agent = await guard("filesystem", files);
  const change = async (tool: string, args: object) =>
    assertOk(await agent.confirm(await agent.propose(tool, { ...args })));

  const content = "let x = 1;\n".repeat(20_000);
  assertOk(await agent.call("create_directory", { path: at("src") }));
  await change("write_file", { path: at("src/large.js"), content });
  assert.equal(dataOf(await agent.call("read_text_file", { path: at("src/large.js") })).content, content);

  const path = shell.write("team.md", "Owner: ana@example.com\n");
  const reads = await Promise.all(Array.from({ length: 40 }, () => agent.call("read_text_file", { path })));
  const [oldText] = reads.map((read) => dataOf(read).content.trim());
  assert.doesNotMatch(oldText, /ana@/);
  await change("edit_file", { path, edits: [{ oldText, newText: oldText.replace("Owner", "Lead") }] });
  assert.equal(shell.read("team.md"), "Lead: ana@example.com\n");

  assertRefused(await agent.call("move_file", { source: at("src/large.js"), destination: path }), "destination_exists");
  await change("move_file", { source: path, destination: at("src/team.md") });
  assert.equal(existsSync(path), false);
  assert.equal((await agent.propose("write_file", { path: at(".env"), content: "" })).status, "awaiting_approval");
});

test("the memory policy lets an agent remember at once, and forget only what it was shown", async () => {
  const agent = await guard("memory", memory);
  const person = (name: string, ...observations: string[]) => ({ name, entityType: "person", observations });
  const relations = [{ from: "Ana", to: "Ben", relationType: "knows" }];
  assertOk(await agent.call("create_entities", { entities: [person("Ana", "Mail ana@example.com"), person("Ben")] }));
  assertOk(await agent.call("create_relations", { relations }));

  const { observations } = dataOf(await agent.call("search_nodes", { query: "Mail" })).entities[0];
  assert.doesNotMatch(observations[0], /ana@/);
  assertOk(
    await agent.confirm(
      await agent.propose("delete_observations", { deletions: [{ entityName: "Ana", observations }] }),
    ),
  );
  assertOk(await agent.confirm(await agent.propose("delete_relations", { relations })));
  assert.doesNotMatch(shell.read("memory.jsonl"), /ana@|knows/);

  const forget = () => agent.propose("delete_entities", { entityNames: ["Ben"] });
  const proposal = await forget();
  assertOk(await agent.call("add_observations", { observations: [{ entityName: "Ben", contents: ["Likes tea"] }] }));
  assertRefused(await agent.confirm(proposal), "proposal_stale");
  assertOk(await agent.confirm(await forget()));
  assert.deepEqual(dataOf(await agent.call("read_graph", {})).entities, [person("Ana")]);
});
