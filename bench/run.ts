// `make bench`: every figure in docs/speed.md, from one run on loopback. Arguments choose sections.

import { cpus } from "node:os";
import { calls, features } from "./calls.ts";
import { cost } from "./cost.ts";
import { SEED } from "./data.ts";
import { peers } from "./peers.ts";
import { scale } from "./scale.ts";
import { screening } from "./screening.ts";
import { start } from "./start.ts";
import { startUpstream } from "./subjects.ts";

const usual = { calls, screening, start, cost, scale, features };
// The peers are installed from PyPI, so they run only when named.
const sections: Record<string, (upstream: string) => Promise<void>> = { ...usual, peers };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(usual);
const unknown = chosen.find((name) => !(name in sections));
if (unknown) throw new Error(`there is no section "${unknown}"; there are ${Object.keys(sections).join(", ")}`);

console.log(`${cpus().length} cores of ${cpus()[0]?.model}, data seed ${SEED}`);
const upstream = await startUpstream();
for (const name of chosen) await sections[name]?.(upstream);
process.exit();
