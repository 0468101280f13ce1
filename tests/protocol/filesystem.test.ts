// The reference filesystem server, unmodified, behind a stock stdio-to-HTTP bridge.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { startBridge } from "../support/bridge.ts";
import { connectV1 } from "../support/clients.ts";
import { startGateway } from "../support/gateway.ts";
import { assertOk, assertRefused, dataOf, type ToolResult, textOf, unfenced } from "../support/results.ts";

const directory = realpathSync(mkdtempSync(join(tmpdir(), "sluice-files-")));
after(() => rmSync(directory, { recursive: true }));

const POLICY = `[upstreams.files]
url = "${await startBridge("mcp-server-filesystem", [directory])}"

[tools.list_directory]
upstream = "files"
effect = "read"

[tools.read_text_file]
upstream = "files"
effect = "read"

[tools.write_file]
upstream = "files"
effect = "write"
allow_destructive = true
inspect = { tool = "read_text_file", args = "{'path': args.path}", missing_ok = true }
watch = "state"
restore = ["$.content"]
`;
const gateway = await startGateway({ policy: POLICY });
const agent = await gateway.mintKey();

const NOTE = "Dear team,\r\n\tWrite to ana@example.com or ring +44 20 7946 0018 by Monday. 谢谢 👩‍💻\r\n\r\n";

function file(name: string, content?: string): string {
  const path = join(directory, name);
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

test("the official client lists, and creates a file only once it confirms", async () => {
  const client = await connectV1(agent);
  const call = (name: string, args: Record<string, unknown>) =>
    client.callTool({ name, arguments: args }) as Promise<ToolResult>;
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools
      .map(({ name }) => name)
      .filter((name) => /file|directory/.test(name))
      .sort(),
    ["list_directory", "read_text_file", "write_file"],
  );

  const path = file("new.txt");
  const { proposal_id } = dataOf(await call("write_file", { path, content: "Hello." }));
  assert.equal(existsSync(path), false);
  assertOk(await call("confirm_change", { proposal_id }));
  assert.equal(readFileSync(path, "utf8"), "Hello.");
  assert.match(textOf(await call("list_directory", { path: directory })), /new\.txt/);
});

for (const [change, before] of [
  ["edited", "First."],
  ["created", undefined],
]) {
  test(`a file ${change} between proposal and confirmation makes the proposal stale and is kept`, async () => {
    const path = file(`${change}.txt`, before);
    const proposal = await agent.propose("write_file", { path, content: "The agent's." });
    writeFileSync(path, "A person's.");
    assertRefused(await agent.confirm(proposal), "proposal_stale");
    assert.equal(readFileSync(path, "utf8"), "A person's.");
  });
}

const VIEWS = {
  "fenced text": textOf,
  text: (result: ToolResult) => unfenced(textOf(result)),
  "structured content": (result: ToolResult) => dataOf(result).content,
};

for (const [view, contentOf] of Object.entries(VIEWS)) {
  test(`a file read masked as ${view} and written back differs only in the word that was changed`, async () => {
    const path = file(`${view}.txt`, NOTE);
    const seen = contentOf(await agent.call("read_text_file", { path }));
    assert.doesNotMatch(seen, /ana@|7946/);
    const proposal = await agent.propose("write_file", { path, content: seen.replace("Monday", "Friday") });
    assert.doesNotMatch(JSON.stringify(proposal), /ana@|7946/);
    assertOk(await agent.confirm(proposal));
    assert.equal(readFileSync(path, "utf8"), NOTE.replace("Monday", "Friday"));
  });
}

test("where the policy does not restore, a mask or a fence is refused rather than written", async () => {
  const path = file("guarded.txt", NOTE);
  const masked = unfenced(textOf(await agent.call("read_text_file", { path })));
  const fenced = textOf(await agent.call("read_text_file", { path: file("plain.txt", "Nothing personal.") }));
  await gateway.pushPolicy(POLICY.replace(/^restore.*/m, ""));
  for (const content of [masked, fenced]) {
    assertRefused(await agent.call("write_file", { path, content }), "masked_argument");
  }
  assert.equal(readFileSync(path, "utf8"), NOTE);
});

test("writing needs allow_destructive, since the server marks it destructive", async () => {
  const reply = await gateway.admin("PUT", "/admin/policy", POLICY.replace("allow_destructive = true", ""));
  assert.equal(reply.status, 422);
  assert.match(reply.text, /allow_destructive/);
});
