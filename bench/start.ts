// The first call in a fresh isolate, and the size of what is deployed.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { BUILD } from "../scripts/runtime.ts";
import { Connection, calling, median } from "./load.ts";
import { policy } from "./policy.ts";
import { atMost, ms, row, table, timed } from "./report.ts";
import { floor, Sluice, type Subject } from "./subjects.ts";

const STARTS = 7;

export async function start(upstream: string): Promise<void> {
  const [bare, sluice] = [await floor(upstream).start(), await new Sluice(upstream).start()];
  await sluice.admin("PUT", "/admin/policy", policy(upstream));
  const { token } = await sluice.mint();
  const firstCall = async (subject: Subject): Promise<number> => {
    await subject.stop();
    await subject.start();
    // The local D1 is itself a Worker that starts on first use, which a real database is not.
    await (await subject.runtime.miniflare.getD1Database("DB")).exec("SELECT 1");
    const connection = new Connection(subject.endpoint(token));
    const taken = await timed(
      async () => (await calling("small")(connection)) || Promise.reject(new Error("a first call failed")),
      1,
    );
    connection.close();
    return taken;
  };
  const [ours, theirs]: [number[], number[]] = [[], []];
  while (ours.length < STARTS) {
    ours.push(await firstCall(sluice));
    theirs.push(await firstCall(bare));
  }
  await Promise.all([bare.stop(), sluice.stop()]);

  const bytes = ["index.js", "index_bg.wasm"].reduce(
    (sum, file) => sum + gzipSync(readFileSync(join(BUILD, file))).length,
    0,
  );
  table("Starting", "case", "Sluice", "compared with", "figure", "target");
  row(
    "First call in a fresh isolate",
    ms(median(ours)),
    `floor ${ms(median(theirs))}`,
    ...atMost(median(ours) / median(theirs), 5),
  );
  row("The Worker, gzipped, in MB", `${bytes.toLocaleString("en")} bytes`, "", ...atMost(bytes / 1e6, 1.5));
}
