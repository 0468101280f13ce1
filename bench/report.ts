// Measuring subjects against each other, and printing what was found.

import { type Endpoint, load, median, type Sample, type Work } from "./load.ts";

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
const SECONDS = Number(process.env.BENCH_SECONDS ?? 3);

export type Entry = [Endpoint, Work];

/**
 * Takes turns between the entries, so that a slow spell of the machine falls on all of them, and returns each one's
 * median round. A first round warms up and is not counted.
 */
export async function compare<T extends Entry[]>(
  entries: [...T],
  connections: number,
  { rounds = ROUNDS, seconds = SECONDS } = {},
): Promise<{ [Index in keyof T]: Sample }> {
  const samples = entries.map((): Sample[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, [endpoint, work]] of entries.entries()) {
      const sample = await load(endpoint, work, connections, seconds);
      if (round > 0) samples[index]?.push(sample);
      if (sample.wrong > 0) console.error(`${sample.wrong} wrong replies from ${endpoint.url} were not counted`);
    }
  }
  const middle = (all: Sample[]): Sample => ({
    perSecond: median(all.map((sample) => sample.perSecond)),
    medianMs: median(all.map((sample) => sample.medianMs)),
    wrong: all.reduce((sum, sample) => sum + sample.wrong, 0),
  });
  return samples.map(middle) as { [Index in keyof T]: Sample };
}

/** The median time of a step, in milliseconds. */
export async function timed(step: () => Promise<unknown>, times = 7): Promise<number> {
  const taken: number[] = [];
  while (taken.length < times) {
    const started = performance.now();
    await step();
    taken.push(performance.now() - started);
  }
  return median(taken);
}

export const rate = (sample: Sample): string => `${Math.round(sample.perSecond).toLocaleString("en")}/s`;
export const ms = (millis: number): string => `${millis.toFixed(millis < 10 ? 2 : 0)} ms`;

export function table(title: string, ...columns: string[]): void {
  console.log(`\n## ${title}\n`);
  row(...columns);
  row(...columns.map(() => "---"));
}

export function row(...cells: string[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

export const atLeast = (value: number, target: number): string[] => verdict(value, `≥ ${target}`, value >= target);
export const atMost = (value: number, target: number): string[] => verdict(value, `≤ ${target}`, value <= target);

function verdict(value: number, target: string, met: boolean): string[] {
  return [value.toFixed(2), met ? target : `${target}, missed`];
}
