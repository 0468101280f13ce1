// One hotel's data and business rules. Rows are addressed by the ids that staff use, such as CASE-1001.

import { z } from "zod";
import { Rejection, Table } from "../../table.ts";
import { sha256 } from "./signature.ts";

export const taskResults = z.object({
  source_message_id: z.string().describe("The mail that asked for the work."),
  results: z.array(
    z.object({ task_no: z.string(), status: z.enum(["done", "failed"]), summary: z.string().max(2000) }),
  ),
  transcript: z.string().optional().describe("The agent's working notes. Only their digest is kept."),
});

export interface Task {
  id: string;
  conversation_id: string;
  title: string;
  status: "open" | "done" | "failed";
  summary: string | null;
}

export interface Mail {
  id: string;
  conversation_id: string;
  from: string;
  subject: string;
  body_html: string;
  attachments: { name: string; url: string }[];
  inline_images: { cid: string; url: string }[];
  external_url: string;
}

/** The office's own audit of a write, and its memory for repeats. */
export interface Receipt {
  id: string;
  conversation_id: string;
  digest: string;
  tasks: string[];
  recorded_by: string | null;
  idempotency_key: string;
}

export class Office {
  readonly cases: Table<{
    id: string;
    internal_id: number;
    subject: string;
    conversation_id: string;
    objects: string[];
  }>;
  readonly objects: Table<{ id: string; type: string; details: Record<string, unknown> }>;
  readonly tasks: Table<Task>;
  readonly mail: Table<Mail>;
  readonly receipts: Table<Receipt>;

  constructor(kv: SyncKvStorage, hotel: string) {
    this.cases = new Table(kv, hotel, "case");
    this.objects = new Table(kv, hotel, "object");
    this.tasks = new Table(kv, hotel, "task");
    this.mail = new Table(kv, hotel, "message");
    this.receipts = new Table(kv, hotel, "receipt");
  }

  /** Records the results for one mail, once. The same results again get the first receipt. */
  recordResults(input: z.infer<typeof taskResults>, idempotency_key: string, recorded_by: string | null): object {
    const { id, conversation_id } = this.mail.get(input.source_message_id);
    const digest = sha256(JSON.stringify(input));
    const earlier = this.receipts.find(id);
    if (earlier?.digest === digest) return { receipt: earlier, replayed: true };
    if (earlier) throw new Rejection(409, "already_recorded", `Other results were recorded for ${id}.`);

    for (const { task_no, status, summary } of input.results) {
      const task = this.tasks.get(task_no);
      if (task.conversation_id !== conversation_id) {
        throw new Rejection(422, "wrong_conversation", `${task_no} is not part of ${conversation_id}.`);
      }
      this.tasks.put({ ...task, status, summary });
    }
    const tasks = input.results.map((result) => result.task_no);
    const receipt = this.receipts.put({ id, conversation_id, digest, tasks, recorded_by, idempotency_key });
    return { receipt, replayed: false };
  }
}

export function inConversation<Row extends { id: string; conversation_id: string }>(
  table: Table<Row>,
  id: string,
): Row[] {
  return table.all().filter((row) => row.conversation_id === id);
}
