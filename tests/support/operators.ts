// Named operators, and the decisions that operators make.

import assert from "node:assert/strict";
import type { AdminReply, Gateway } from "./gateway.ts";
import type { Json } from "./http.ts";

export interface Operator {
  id: string;
  name: string;
  token: string;
  /** For `gateway.admin`. */
  headers: Record<string, string>;
}

export async function addOperator(gateway: Gateway, name: string, role: string): Promise<Operator> {
  const reply = await gateway.admin("POST", "/admin/operators", { name, role });
  assert.equal(reply.status, 201, reply.text);
  return { ...reply.body, name, headers: bearer(reply.body.token) };
}

export function bearer(token: string): Record<string, string> {
  return { authorization: `Bearer ${token}` };
}

/** Approves or denies, as the given operator or else with ADMIN_TOKEN. */
export function decide(
  gateway: Gateway,
  proposal: { proposal_id: string },
  verdict: "approve" | "deny",
  { by, reason }: { by?: Pick<Operator, "headers">; reason?: string } = {},
): Promise<AdminReply> {
  const body = reason === undefined ? undefined : { reason };
  return gateway.admin("POST", `/admin/proposals/${proposal.proposal_id}/${verdict}`, body, by?.headers);
}

/** Changes a key, which must succeed. */
export async function changeKey(gateway: Gateway, key: { id: string }, changes: Json): Promise<void> {
  const reply = await gateway.admin("PATCH", `/admin/keys/${key.id}`, changes);
  assert.equal(reply.status, 200, reply.text);
}

/** Pushes a policy that must be rejected, and returns all its error messages. */
export async function rejectedPush(
  gateway: Gateway,
  source: string,
  headers?: Record<string, string>,
): Promise<string> {
  const reply = await gateway.admin("PUT", "/admin/policy", source, headers);
  assert.equal(reply.status, 422, reply.text);
  return reply.body.errors.map((error: Json) => error.message).join("\n");
}
