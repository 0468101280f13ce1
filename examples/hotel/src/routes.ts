// The service's five operations.

import { z } from "zod";
import { Rejection } from "../../table.ts";
import { inConversation, type Office, taskResults } from "./office.ts";

export interface Route {
  operationId: string;
  summary: string;
  method: "GET" | "POST";
  /** A URL pattern, with `:name` for each parameter. */
  path: string;
  body?: z.ZodType;
  run(office: Office, request: { param: (name: string) => string; headers: Headers; body: Uint8Array }): object;
}

export const ROUTES: Route[] = [
  {
    operationId: "getCaseContext",
    summary: "Gets a case by its number, such as CASE-1001, with its objects, mail and recorded results.",
    method: "GET",
    path: "/hotels/:hotel_id/cases/:case_no",
    run(office, { param }) {
      const found = office.cases.get(param("case_no"));
      const mail = inConversation(office.mail, found.conversation_id);
      return {
        ...found,
        mail: mail.map(({ id, subject }) => ({ source_message_id: id, subject })),
        receipts: inConversation(office.receipts, found.conversation_id),
      };
    },
  },
  {
    operationId: "getObjectDetail",
    summary: "Gets a reservation or an invoice by its reference, such as RES-2001.",
    method: "GET",
    path: "/hotels/:hotel_id/objects/:reference",
    run: (office, { param }) => office.objects.get(param("reference")),
  },
  {
    operationId: "listConversationTasks",
    summary: "Lists the tasks of a conversation, such as CONV-3001.",
    method: "GET",
    path: "/hotels/:hotel_id/conversations/:conversation_id/tasks",
    run: (office, { param }) => ({ tasks: inConversation(office.tasks, param("conversation_id")) }),
  },
  {
    operationId: "getMailThread",
    summary: "Gets the mail in a message's thread, with bodies and attachments.",
    method: "GET",
    path: "/hotels/:hotel_id/messages/:source_message_id/thread",
    run(office, { param }) {
      const { conversation_id } = office.mail.get(param("source_message_id"));
      return { messages: inConversation(office.mail, conversation_id) };
    },
  },
  {
    operationId: "recordTaskResults",
    summary: "Records how the tasks that a mail asked for ended. Sending the same results again changes nothing.",
    method: "POST",
    path: "/hotels/:hotel_id/task-results",
    body: taskResults,
    run(office, { headers, body }) {
      const idempotencyKey = headers.get("Idempotency-Key");
      if (!idempotencyKey) throw new Rejection(400, "idempotency_key_missing", "Send an Idempotency-Key header.");
      return office.recordResults(parse(taskResults, body), idempotencyKey, headers.get("Sluice-Key-Id"));
    },
  },
];

function parse<Value>(schema: z.ZodType<Value>, body: Uint8Array): Value {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(body)));
  } catch (error) {
    throw new Rejection(400, "invalid_body", error instanceof z.ZodError ? z.prettifyError(error) : "Send JSON.");
  }
}
