// A small upstream for tests of the guards, with a policy to match: notes that can be read and edited.

import type { Exchange } from "./exchange.ts";
import { type Json, until } from "./http.ts";
import { jsonResult, startUpstream, type Tool, textResult, type Upstream } from "./upstream.ts";

export interface Notes extends Upstream {
  /** Fields of each note, over those that every note starts with. An id that starts with "missing" has no note. */
  fields: Record<string, Json>;
  /** The tool calls that ran for one key. */
  ran(key: { id: string }, tool: string): Exchange[];
  /** Keeps calls of a tool waiting, from now until `release`. */
  hold(tool: string): Hold;
  /** A policy with this upstream as `notes`, and these `[limits]` over ones that are too wide to get in the way. */
  policy(tables: string, limits?: Record<string, string | number>): string;
}

export interface Hold {
  /** Resolves once a call is waiting. */
  reached(): Promise<unknown>;
  release(): void;
}

/** Serves `get_note`, `echo` (which returns its arguments) and `more`. Policies expose them under other names too. */
export async function startNotes(more: Record<string, Tool> = {}): Promise<Notes> {
  const fields: Notes["fields"] = {};
  const holds = new Map<string, { waiting: number; released: Promise<void> }>();
  const getNote = ({ id }: Json) =>
    id.startsWith("missing")
      ? { ...textResult(`There is no note ${id}.`), isError: true }
      : jsonResult({ id, text: "first draft", locked: false, version: 1, ...fields[id] });

  const upstream = await startUpstream({
    tools: { get_note: { run: getNote }, echo: {}, ...more },
    async intercept({ params }) {
      const hold = holds.get(params.name);
      if (!hold) return;
      hold.waiting += 1;
      await hold.released;
    },
  });

  return {
    ...upstream,
    fields,
    ran: (key, tool) => upstream.calls(tool).filter((call) => callerOf(call).key_id === key.id),
    hold(tool) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const hold = { waiting: 0, released: promise };
      holds.set(tool, hold);
      return { reached: () => until(`a call of ${tool}`, () => hold.waiting), release: resolve };
    },
    policy(tables, limits = {}) {
      const settings = Object.entries({ calls_per_minute: 10_000, loop_calls: 10_000, ...limits });
      const lines = settings.map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
      return `[limits]\n${lines.join("\n")}\n[upstreams.notes]\nurl = "${upstream.url}"\n${tables}`;
    },
  };
}

/** The table of a tool that is served by the upstream's `echo`, with more settings if given. */
export function echoTool(name: string, effect: string, settings = ""): string {
  return `\n[tools.${name}]\nupstream = "notes"\nname = "echo"\neffect = "${effect}"\n${settings}\n`;
}

/** The table of the upstream's tool of the same name. */
export function notesTool(name: string, effect: string, settings = ""): string {
  return `\n[tools.${name}]\nupstream = "notes"\neffect = "${effect}"\n${settings}\n`;
}

/** What the gateway told the upstream about the caller. */
export function callerOf(call: Exchange | undefined): Json {
  return call?.params._meta?.["sluice/caller"] ?? {};
}
