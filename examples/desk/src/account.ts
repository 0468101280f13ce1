// One tenant's data, as seen from one flow or from all of them.

import type { Caller } from "../../mcp.ts";
import { Table } from "../../table.ts";

export type Billing = "service" | "utility" | "marketing";

interface InFlow {
  id: string;
  flow_id: string;
}

export interface Contact extends InFlow {
  name: string;
  phone: string;
  email: string;
  cpf: string | null;
  address: string | null;
  blocked: boolean;
  version: number;
}

/** A contact has one conversation, under the contact's id. */
export interface Conversation extends InFlow {
  last_inbound_at: string | null;
  messages: { direction: "in" | "out"; at: string; text: string }[];
}

export interface Outgoing extends InFlow {
  to: string;
  text: string;
  billing: Billing;
}

export interface Campaign extends InFlow {
  name: string;
  status: "scheduled" | "cancelled";
}

export interface Queue extends InFlow {
  name: string;
  members: { agent_id: string; left_at: string | null }[];
}

export interface Change extends InFlow, Caller {
  resource_id: string;
  action: string;
  at: string;
}

export class Account {
  readonly tenant: string;
  readonly flows: Table<{ id: string; name: string; phone: string }>;
  readonly contacts: Table<Contact>;
  readonly conversations: Table<Conversation>;
  readonly templates: Table<{ id: string; text: string; billing: Billing }>;
  readonly outbox: Table<Outgoing>;
  readonly campaigns: Table<Campaign>;
  readonly queues: Table<Queue>;
  readonly invitations: Table<{ id: string; email: string; role: string; invite_url: string }>;
  readonly apiKeys: Table<{ id: string; name: string; token_sha256: string }>;
  readonly webhooks: Table<{ id: string; url: string; signing_key: string }>;
  readonly history: Table<Change>;
  readonly #caller: Caller;

  constructor(kv: SyncKvStorage, tenant: string, flow = "*", caller: Caller = {}) {
    const reaches = (id: string): boolean => flow === "*" || flow === id;
    const inFlow = (row: InFlow): boolean => reaches(row.flow_id);
    this.tenant = tenant;
    this.flows = new Table(kv, tenant, "flow", (row) => reaches(row.id));
    this.contacts = new Table<Contact>(kv, tenant, "contact", inFlow);
    this.conversations = new Table<Conversation>(kv, tenant, "conversation", inFlow);
    this.templates = new Table(kv, tenant, "template");
    this.outbox = new Table<Outgoing>(kv, tenant, "message", inFlow);
    this.campaigns = new Table<Campaign>(kv, tenant, "campaign", inFlow);
    this.queues = new Table<Queue>(kv, tenant, "queue", inFlow);
    this.invitations = new Table(kv, tenant, "invitation");
    this.apiKeys = new Table(kv, tenant, "api_key");
    this.webhooks = new Table(kv, tenant, "webhook");
    this.history = new Table<Change>(kv, tenant, "change", inFlow);
    this.#caller = caller;
  }

  /** Notes in a resource's history what was done to it, and by whom. */
  record(resource: { id: string; flow_id?: string }, action: string): void {
    const at = new Date().toISOString();
    this.history.add({ resource_id: resource.id, flow_id: resource.flow_id ?? "*", action, at, ...this.#caller });
  }

  /** Adds a message to a contact's conversation. One from the contact starts the reply window again. */
  converse(contactId: string, direction: "in" | "out", text: string, at = new Date()): void {
    const conversation = this.conversations.get(contactId);
    conversation.messages.push({ direction, at: at.toISOString(), text });
    if (direction === "in") conversation.last_inbound_at = at.toISOString();
    this.conversations.put(conversation);
  }
}
