// The ledger's tools.

import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { answer, callerOf, page, paging } from "../../mcp.ts";
import type { Books } from "./books.ts";

const account = z.string().describe("The account to act as.");

export function ledgerServer(books: Books, storage: DurableObjectStorage): McpServer {
  const server = new McpServer({ name: "ledger", version: "1.0.0" });

  server.registerTool(
    "get_balance",
    { description: "Gets the account's balance, in credits.", inputSchema: z.object({ account }) },
    (args) => answer(storage, () => books.accounts.get(args.account)),
  );

  server.registerTool(
    "list_records",
    { description: "Lists the ledger's records, oldest first.", inputSchema: z.object(paging) },
    (args) => answer(storage, () => page("records", books.records.all(), args)),
  );

  server.registerTool(
    "list_motions",
    { description: "Lists motions and their votes.", inputSchema: z.object({}) },
    () => answer(storage, () => ({ motions: books.motions.all() })),
  );

  server.registerTool(
    "get_motion",
    { description: "Gets a motion and its votes.", inputSchema: z.object({ motion_id: z.string() }) },
    (args) => answer(storage, () => books.motions.get(args.motion_id)),
  );

  server.registerTool(
    "tag_record",
    {
      description: "Puts a tag on one of the account's records.",
      inputSchema: z.object({ account, record_id: z.string(), tag: z.string().min(1).max(40) }),
    },
    (args) => answer(storage, () => books.tag(args.account, args.record_id, args.tag)),
  );

  server.registerTool(
    "write_record",
    {
      description: "Appends a record to the ledger, for a fee of 1 credit.",
      inputSchema: z.object({ account, memo: z.string().min(1).max(1000) }),
    },
    (args) => answer(storage, () => books.write(args.account, args.memo)),
  );

  server.registerTool(
    "cast_vote",
    {
      description: "Votes on a motion with the account's whole balance. A vote cannot be taken back.",
      inputSchema: z.object({ account, motion_id: z.string(), choice: z.enum(["yes", "no", "abstain"]) }),
      annotations: { destructiveHint: true },
    },
    (args, context) => answer(storage, () => books.vote(args.account, args.motion_id, args.choice, callerOf(context))),
  );

  return server;
}
