// Times the workloads of speed.rs in Wasm: node speed.ts PATH/TO/speed.wasm
import { readFileSync } from "node:fs";

type Work = (workload: number, times: number) => number;
type Exports = { size: (workload: number) => number; screen: Work; reserialise: Work };

const NAMES = [
  "a small result",
  "50 contacts, structured and as text",
  "the same with `page` and `untrusted` paths",
  "prose",
  "log lines",
  "orders, as JSON text",
  "orders, structured",
  "1,100 contacts, structured and as text",
];

const wasm = new WebAssembly.Module(readFileSync(process.argv[2] ?? ""));
const { size, screen, reserialise } = new WebAssembly.Instance(wasm).exports as Exports;

function microseconds(work: Work, workload: number): number {
  const times = Math.ceil(200_000 / size(workload));
  const start = performance.now();
  if (work(workload, times) === 0) throw new Error(`${NAMES[workload]} was refused`);
  return ((performance.now() - start) * 1000) / times;
}

console.log("| result | bytes | screening, µs | parse and write, µs | ratio |\n|---|--:|--:|--:|--:|");
for (const [workload, name] of NAMES.entries()) {
  // The two alternate, and the best round of each counts, so that other load on the machine cancels.
  let [screening, baseline] = [Infinity, Infinity];
  for (let round = 0; round < 100; round++) {
    screening = Math.min(screening, microseconds(screen, workload));
    baseline = Math.min(baseline, microseconds(reserialise, workload));
  }
  const figures = [screening, baseline, screening / baseline].map((figure) => figure.toFixed(1));
  console.log(`| ${[name, size(workload), ...figures].join(" | ")} |`);
}
