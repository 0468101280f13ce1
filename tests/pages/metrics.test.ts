// GET /admin/metrics, which the console's plots are drawn from.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { echoTool, notesTool, startNotes } from "../support/notes.ts";

const TOOLS = `${notesTool("get_note", "read")}${echoTool("edit", "write")}
${echoTool("guarded", "write", 'tier = "auto"\nscope = "never"')}
[tools.touch]\nupstream = "notes"\nname = "get_note"\neffect = "write"\ntier = "auto"`;

const notes = await startNotes();
const gateway = await startGateway({ policy: notes.policy(TOOLS) });
const metrics = (query: Record<string, string>) => gateway.admin("GET", `/admin/metrics?${new URLSearchParams(query)}`);

test("rates are over the calls that were let through, and a write is a call that reaches for an upstream", async () => {
  const agent = await gateway.mintKey({ tenant: "acme" });
  for (const id of ["n1", "missing"]) await agent.call("get_note", { id });
  for (const id of ["n1", "n2", "missing"]) await agent.call("touch", { id });
  await agent.call("guarded");
  await agent.confirm(await agent.propose("edit", { n: 1 }));
  await agent.call("cancel_proposal", { proposal_id: (await agent.propose("edit", { n: 2 })).proposal_id });
  await gateway.audit({ key: agent.id, tool: "cancel_proposal" });

  const { body } = await metrics({ tenant: "acme" });
  const counts = { calls: 10, refused: 1, errors: 2, unknown: 0, writes: 4, write_errors: 1 };
  assert.partialDeepStrictEqual(body, { ...counts, failure_rate: 2 / 9, write_error_rate: 1 / 4 });
  assert.equal(body.series.length, 24);
  assert.partialDeepStrictEqual(body.series[0], { hour: body.since, calls: 0, failure_rate: null });
  assert.partialDeepStrictEqual(
    body.tools.find((used: Json) => used.tool === "touch"),
    { calls: 3, errors: 1, write_error_rate: 1 / 3 },
  );
  assert.equal((await metrics({ key: agent.id })).body.calls, 10);
  assert.equal((await metrics({ tenant: "globex" })).body.calls, 0);
});

test("a period is widened to whole hours, and an unknown outcome is a failure", async () => {
  for (const hour of ["08", "09", "10", "11"]) {
    await gateway.sql(
      "INSERT INTO usage VALUES (?, 'key_0', '', 'edit', 'update', 'unknown', 2, 50)",
      `2020-05-01T${hour}`,
    );
  }
  const { body } = await metrics({ since: "2020-05-01T09:30:00Z", until: "2020-05-01T10:30:00Z" });
  assert.partialDeepStrictEqual(body, { unknown: 4, failure_rate: 1, write_error_rate: 1, mean_duration_ms: 25 });
  assert.deepEqual(
    body.series.map(({ hour, calls }: Json) => [hour, calls]),
    [
      ["2020-05-01T09:00:00.000Z", 2],
      ["2020-05-01T10:00:00.000Z", 2],
    ],
  );
});

test("a period that is backwards, too long or mistyped is refused", async () => {
  const mistakes: Record<string, string>[] = [
    { since: "2999-01-01" },
    { since: "2020-01-01" },
    { snice: "2020-01-01" },
  ];
  for (const query of mistakes) assert.equal((await metrics(query)).status, 422);
});
