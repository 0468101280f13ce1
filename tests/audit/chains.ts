// Making chains, reading them back, and changing them as someone who holds the database could.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import type { Agent } from "../support/agent.ts";
import type { Gateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { echoTool } from "../support/notes.ts";
import { assertOk } from "../support/results.ts";

export const LOOKUP = echoTool("lookup", "read", 'labels = { note = "args.id" }');

/** A new key whose chain has this many rows, its minting included, all of them in the database. */
export async function keyWithRows(gateway: Gateway, rows: number): Promise<Agent> {
  const agent = await gateway.mintKey();
  await lookUp(agent, rows - 1);
  assert.deepEqual(await verify(gateway, agent), { ok: true, rows });
  return agent;
}

export async function lookUp(agent: Agent, times: number): Promise<void> {
  for (let call = 0; call < times; call++) assertOk(await agent.call("lookup", { id: `n${call}` }));
}

/** The verdict on a whole chain, however many requests it takes. */
export async function verify(gateway: Gateway, key: { id: string }, table = "audit", cursor = ""): Promise<Json> {
  const reply = await gateway.admin("GET", `/admin/${table}/verify?key=${key.id}&cursor=${cursor}`);
  assert.equal(reply.status, 200, reply.text);
  return reply.body.next_cursor ? verify(gateway, key, table, reply.body.next_cursor) : reply.body;
}

export function exported(gateway: Gateway, key: { id: string }): Promise<Json[]> {
  return gateway.list("/admin/audit/export", { key: key.id });
}

/** Runs statements with the triggers out of the way, and puts them back. `KEY` matches the key's rows. */
export async function tamper(gateway: Gateway, key: { id: string }, ...statements: string[]): Promise<void> {
  const triggers = await gateway.sql("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'");
  const db = await gateway.miniflare.getD1Database("DB");
  const all = [
    ...triggers.map(({ name }) => `DROP TRIGGER ${name}`),
    ...statements.map((statement) => statement.replaceAll("KEY", `key_id = '${key.id}'`)),
    ...triggers.map(({ sql }) => sql),
  ];
  await db.batch(all.map((statement) => db.prepare(statement)));
}

/** A row's hash, worked out from docs/audit.md alone. */
export function hashOf(secret: string, previous: string, { key_id, seq, at, hash: _, ...rest }: Json): string {
  return signature(secret, 3, [previous, JSON.stringify({ key_id, seq, at, ...rest })]);
}

export function signature(secret: string, purpose: number, parts: (string | Buffer)[]): string {
  const mac = createHmac("sha256", secret).update(Buffer.of(purpose));
  for (const part of parts) {
    const length = Buffer.alloc(4);
    length.writeUInt32BE(Buffer.byteLength(part));
    mac.update(length).update(part);
  }
  return mac.digest("hex");
}

export function daysFromNow(days: number): Date {
  return new Date(Date.now() + days * 86_400_000);
}
