// What an inspection reads is held to the rules of the tool that read it, wherever it turns up.

import assert from "node:assert/strict";
import { test } from "node:test";
import { RpcError } from "../support/exchange.ts";
import { startGateway } from "../support/gateway.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";
import { assertAbsent, carryOut } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf } from "../support/results.ts";
import { textResult } from "../support/upstream.ts";

const LINK = "https://example.com/join/abc123";
const inspects = (tool: string) => `inspect = { tool = "${tool}", args = "{'id': args.id}" }\nwatch = "state"\n`;

const notes = await startNotes({
  prose: { run: ({ id }) => textResult(id === "json" ? '{"size": 3}' : "Just words.") },
  broken: { run: () => ({ ...textResult(`Could not open ${LINK}`), isError: true }) },
  throwing: {
    run() {
      throw new RpcError(-32000, `Could not open ${LINK}`, { data: { link: LINK } });
    },
  },
});
const DROP = 'drop = ["$.link"]\n';
const gateway = await startGateway({
  policy: notes.policy(
    notesTool(
      "get_note",
      "sensitive_read",
      `${DROP}mask = ["$.address"]\nlabels = { note = "args.id" }\nloop_calls = 2`,
    ) +
      notesTool("prose", "read") +
      notesTool("broken", "read", DROP) +
      notesTool("throwing", "read", DROP) +
      echoTool("edit", "write", `${inspects("get_note")}preview = "{'was': state}"`) +
      echoTool("forward", "write", `${inspects("get_note")}bind = { target = "state.link", place = "state.address" }`) +
      echoTool("edit_prose", "write", `${inspects("prose")}preview = "state"`) +
      echoTool("edit_broken", "write", inspects("broken")) +
      echoTool("edit_throwing", "write", inspects("throwing")),
  ),
});
notes.fields.guarded = { link: LINK, address: "1 Sample Street" };

test("state is the structured content, else the text as JSON, else the text", async () => {
  const agent = await gateway.mintKey();
  assert.deepEqual(dataOf(await agent.call("edit_prose", { id: "json" })).preview, { size: 3 });
  assert.deepEqual(dataOf(await agent.call("edit_prose", { id: "words" })).preview, { text: "Just words." });
});

test("an inspection through a sensitive read leaves its access record, and is not counted as a call", async () => {
  const agent = await gateway.mintKey();
  assertOk(await carryOut(agent, "edit", { id: "first" }));
  assertOk(await carryOut(agent, "edit", { id: "second" }));
  const rows = await gateway.audit({ key: agent.id, tool: "get_note" }, 4);
  assert.deepEqual(
    rows.map((row) => row.labels.note),
    ["first", "first", "second", "second"],
  );
});

for (const tool of ["edit", "forward"]) {
  test(`what the inspecting tool drops or masks stays hidden from proposal to reply (${tool})`, async () => {
    const agent = await gateway.mintKey();
    const proposed = assertOk(await agent.call(tool, { id: "guarded" }));
    const { proposal_id } = proposed.structuredContent;
    await gateway.evict(agent.id);
    const looks = [await agent.call("get_proposal", { proposal_id }), await agent.call("list_proposals")];
    assertAbsent([proposed, looks, assertOk(await agent.confirm({ proposal_id }))], LINK, "Sample Street");
  });
}

test("a stale proposal says where the state changed, and not to what", async () => {
  const agent = await gateway.mintKey();
  const proposal = await agent.propose("edit", { id: "moving" });
  notes.fields.moving = { text: "Call +1 202 555 0142", "ana@example.com": true };
  const text = assertRefused(await agent.confirm(proposal), "proposal_stale");
  assert.match(text, /\btext\b/);
  assertAbsent(text, "555 0142", "ana@example.com");
});

for (const tool of ["broken", "throwing"]) {
  test(`an error that a drop cannot reach is withheld, when called and when inspecting (${tool})`, async () => {
    const agent = await gateway.mintKey();
    assertAbsent((await agent.request("tools/call", { name: tool, arguments: {} })).text, LINK);
    assertAbsent(assertRefused(await agent.call(`edit_${tool}`, { id: "a" }), "inspect_failed"), LINK);
  });
}
