// A gateway with 500 tools, 10,000 keys, 1,000,000 audit rows and a full window, against a fresh one.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../scripts/runtime.ts";
import { Visitor } from "../tests/pages/visitor.ts";
import { Connection, calling, load } from "./load.ts";
import { policy } from "./policy.ts";
import { atMost, compare, ms, row, table, timed } from "./report.ts";
import { freshDirectory, Sluice } from "./subjects.ts";

const COMMAND = join(ROOT, "target/release/sluice");
const KEYS = 10_000;
const ROWS = 1_000_000;
const ROWS_AT_ONCE = 50_000;
const WINDOW_SECONDS = 20;

/** Rows of 30 days on 200 keys. One in 20 is refused, one in 10 has a label, and 20 in all are of a rare tool. */
const SEED_ROWS = `
WITH RECURSIVE n(i) AS (SELECT ?1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)
INSERT INTO audit SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-31 days', '+' || (i * 2.5) || ' seconds'),
  printf('key_%016x', i % 200), i / 200 + 1, 'tenant_' || (i % 200 / 10), iif(i % 50000 = 7, 'rare', 'extra_' || (i / 200 % 20)),
  'query', iif(i % 20 = 3, 'refused', 'ok'), NULL, '["id"]', iif(i % 10 = 0, json_object('resource', 'r' || (i % 9973)), '{}'),
  NULL, NULL, 1, printf('req_%024x', i), printf('%032x', i), 3, 1, printf('%064x', i) FROM n`;

/** What the gateway derives from rows as they arrive. */
const DERIVE = [
  `INSERT INTO usage SELECT substr(at, 1, 13), key_id, tenant, tool, action, outcome, count(*), sum(duration_ms) FROM audit
    WHERE tenant LIKE 'tenant%' GROUP BY 1, 2, 3, 4, 5, 6`,
  "INSERT INTO audit_labels SELECT label.key, label.value, at, key_id, seq FROM audit, json_each(labels) AS label WHERE tenant LIKE 'tenant%'",
];

export async function scale(upstream: string): Promise<void> {
  const [few, many] = [await new Sluice(upstream).start(), await new Sluice(upstream).start()];
  await few.admin("PUT", "/admin/policy", policy(upstream));
  const pushMs = await timed(() => many.admin("PUT", "/admin/policy", policy(upstream, { tools: 500 })), 1);
  await fill(many);
  const key = await many.mint();
  const [fresh, busy] = [few.endpoint((await few.mint()).token), many.endpoint(key.token)];
  await load(busy, calling("small"), 32, WINDOW_SECONDS);
  const [small, large] = await compare(
    [
      [fresh, calling("small")],
      [busy, calling("extra_250")],
    ],
    1,
  );
  table(
    "With 500 tools, 10,000 keys, 1,000,000 audit rows and a full window",
    "case",
    "time",
    "compared with",
    "ratio",
    "target",
  );
  row(
    "Small read, one connection, median",
    ms(large.medianMs),
    `with few ${ms(small.medianMs)}`,
    ...atMost(large.medianMs / small.medianMs, 1.2),
  );

  const connection = new Connection(busy);
  const time = async (title: string, step: () => Promise<unknown>) => row(title, ms(await timed(step)), "", "", "");
  await time("`tools/list`", () => connection.request("tools/list"));
  row("Pushing the policy", ms(pushMs), "", "", "");
  const searches = [
    "",
    "key=key_0000000000000005",
    "tool=rare",
    "tool=absent",
    "tenant=absent",
    "outcome=error",
    "label.resource=r42",
  ];
  for (const path of [...searches.map((search) => `audit?${search}`), "audit?limit=1000", "keys", "metrics"]) {
    await time(`\`GET /admin/${path}\``, () => many.admin("GET", `/admin/${path}`));
  }
  connection.close();

  const visitor = await Visitor.signedIn({ url: many.runtime.url, vars: many.vars });
  for (const page of ["/console", "/console/audit", "/console/keys"]) {
    await time(`\`${page}\``, async () => assert.equal((await visitor.get(page)).status, 200));
  }

  const env = { SLUICE_URL: many.runtime.url, SLUICE_ADMIN_TOKEN: many.vars.ADMIN_TOKEN, SLUICE_TOKEN: key.token };
  const file = join(freshDirectory(), "policy.toml");
  writeFileSync(file, policy(upstream, { tools: 500 }));

  const rows = JSON.parse(await many.admin("GET", "/admin/keys")).items[0].calls.toLocaleString("en");
  for (const [title, ...words] of [
    ["`sluice call`", "call", "small", "id=it_1"],
    ["`sluice policy check`", "policy", "check", file],
    [`\`sluice audit verify\`, ${rows} rows`, "audit", "verify", "--key", key.id],
    [`\`sluice audit export\`, ${rows} rows`, "audit", "export", "--key", key.id, "--format", "csv"],
  ] as const) {
    row(title, ms(await timed(() => promisify(execFile)(COMMAND, words, { env, maxBuffer: 2 ** 30 }), 3)), "", "", "");
  }
  await Promise.all([few.stop(), many.stop()]);
}

async function fill(sluice: Sluice): Promise<void> {
  // Each key is a row in the directory and an object of its own, which is asleep unless it is used.
  const db = await sluice.runtime.miniflare.getD1Database("DB");
  await sluice.mint();
  const copies = `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ${KEYS})
    INSERT INTO keys SELECT printf('key_%016x', i), created_at, 'tenant_' || (i % 200 / 10), 1, record FROM n, (SELECT * FROM keys LIMIT 1)`;
  await db.prepare(copies).run();
  for (let first = 0; first < ROWS; first += ROWS_AT_ONCE) {
    await db
      .prepare(SEED_ROWS.replaceAll(/\?\d/g, "CAST($& AS INTEGER)"))
      .bind(first, first + ROWS_AT_ONCE - 1)
      .run();
  }
  for (const sql of DERIVE) await db.prepare(sql).run();
}
