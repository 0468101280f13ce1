// Making many calls, and reading how calls and proposals ended.

import assert from "node:assert/strict";
import type { Agent } from "./agent.ts";
import { assertOk, refusalCode, type ToolResult } from "./results.ts";

/** Starts `count` actions without waiting between them. */
export function atOnce<T>(count: number, action: (index: number) => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: count }, (_, index) => action(index)));
}

/** How many results had each refusal code, with "ok" and "error" for the upstream's own. */
export function tally(results: ToolResult[]): Record<string, number> {
  const groups = Object.groupBy(results, (result) => refusalCode(result) ?? (result.isError ? "error" : "ok"));
  return Object.fromEntries(Object.entries(groups).map(([code, group]) => [code, group?.length ?? 0]));
}

/** Proposes a write and confirms it, and returns the confirmation's result. */
export async function carryOut(agent: Agent, tool: string, args: object = {}): Promise<ToolResult> {
  return agent.confirm(await agent.propose(tool, args));
}

export async function statusOf(agent: Agent, { proposal_id }: { proposal_id: string }): Promise<string> {
  return assertOk(await agent.call("get_proposal", { proposal_id })).structuredContent.status;
}

/** The seconds that a refusal asks the agent to wait. */
export function waitOf(result: ToolResult): number {
  return result._meta?.["sluice/refusal"]?.retry_after;
}

export async function toolNames(agent: Agent): Promise<string[]> {
  return (await agent.tools()).map((tool) => tool.name);
}

/** Asserts that none of the texts occurs anywhere in the value. */
export function assertAbsent(value: unknown, ...texts: (string | undefined)[]): void {
  const whole = typeof value === "string" ? value : JSON.stringify(value);
  for (const text of texts) {
    assert.ok(text, "a text to look for is empty");
    assert.ok(!whole.includes(text), `${text} should not be in ${whole.slice(0, 2000)}`);
  }
}
