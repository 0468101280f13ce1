// What the example MCP servers have in common: a bearer check, JSON results and paging.

import {
  type CallToolResult,
  createMcpHandler,
  type McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { Rejection } from "./table.ts";

/** Who is behind a call, as the gateway tells it. A server may record this, or ignore it. */
export type Caller = z.infer<typeof caller>;

export const paging = {
  limit: z.int().min(1).default(500).describe("The most items to return."),
  cursor: z.string().optional().describe("The next_cursor of the page before."),
};

/** Answers one MCP request from a client that holds `token`. */
export async function serve(request: Request, token: string, server: () => McpServer): Promise<Response> {
  const [sent, expected] = await Promise.all([
    sha256(request.headers.get("Authorization") ?? ""),
    sha256(`Bearer ${token}`),
  ]);
  if (!token || !crypto.subtle.timingSafeEqual(sent, expected)) {
    return Response.json(new Rejection(401, "unauthorized", "Send the bearer token."), { status: 401 });
  }
  return createMcpHandler(server).fetch(request);
}

/** Runs a tool in one transaction. Its value, or its rejection, becomes the result. */
export function answer(storage: DurableObjectStorage, tool: () => object): CallToolResult {
  try {
    const value = storage.transactionSync(tool);
    return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: { ...value } };
  } catch (error) {
    if (!(error instanceof Rejection)) throw error;
    return { content: [{ type: "text", text: JSON.stringify(error) }], isError: true };
  }
}

export function callerOf(context: ServerContext): Caller {
  return caller.parse(context.mcpReq._meta?.["sluice/caller"] ?? {});
}

/** One page of `rows`, which are in the order of their ids, under the field `name`. */
export function page(name: string, rows: { id: string }[], from: { limit: number; cursor?: string }): object {
  const rest = rows.filter((row) => row.id > (from.cursor ?? ""));
  const items = rest.slice(0, from.limit);
  return { [name]: items, next_cursor: rest.length > items.length ? items.at(-1)?.id : null };
}

const caller = z.object({
  key_id: z.string().optional(),
  proposal_id: z.string().nullish(),
  approver: z.string().nullish(),
});

function sha256(text: string): Promise<ArrayBuffer> {
  return crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
}
