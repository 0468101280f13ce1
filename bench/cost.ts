// What a read is billed for, in steady traffic at several rates.

import { setTimeout as sleep } from "node:timers/promises";
import { calling, load, type Work } from "./load.ts";
import { policy } from "./policy.ts";
import { atMost, row, table } from "./report.ts";
import { Sluice, workerSource } from "./subjects.ts";

/** Long enough for the last rows to reach the database. */
const SETTLE_MS = 4500;

type Sums = Record<"objectRequests" | "alarms" | "objectRows" | "databaseRows", number>;

export async function cost(upstream: string): Promise<void> {
  const sluice = await new Sluice(upstream, workerSource("meter.ts")).start();
  await sluice.admin("PUT", "/admin/policy", policy(upstream));
  const settled = async (): Promise<Sums> => {
    await sleep(SETTLE_MS);
    return (await fetch(`${sluice.runtime.url}/meter`)).json() as Promise<Sums>;
  };

  table(
    "Billed for each read",
    "traffic on one key",
    "object requests",
    "alarms",
    "object rows",
    "D1 rows",
    "rows",
    "target",
  );
  for (const [title, connections, seconds, pauseMs, steady] of [
    ["32 connections, flat out", 32, 8, 0, true],
    ["One connection, flat out", 1, 8, 0, true],
    ["Two calls a second, the default limit", 1, 20, 500, true],
    ["One call alone", 1, 0.1, 500, false],
  ] as const) {
    const endpoint = sluice.endpoint((await sluice.mint()).token);
    let calls = 0;
    const work: Work = async (connection) => {
      calls++;
      if (pauseMs) await sleep(pauseMs);
      return calling("small")(connection);
    };
    await load(endpoint, calling("small"), 1, 0.01);
    const before = await settled();
    await load(endpoint, work, connections, seconds);
    const after = await settled();
    const each = (name: keyof Sums): number => (after[name] - before[name]) / calls;
    const rows = each("objectRows") + each("databaseRows");
    const parts = (["objectRequests", "alarms", "objectRows", "databaseRows"] as const).map((name) =>
      each(name).toFixed(2),
    );
    row(title, ...parts, ...(steady ? atMost(rows, 4) : [rows.toFixed(2), ""]));
  }
  await sluice.stop();
}
