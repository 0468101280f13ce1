// Contacts, flows and the history of each resource.

import { z } from "zod";
import { page, paging } from "../../mcp.ts";
import { Rejection } from "../../table.ts";
import type { Tools } from "./tools.ts";

export function addContactTools(tools: Tools): void {
  tools.read(
    "contacts.list",
    "Lists contacts, or finds the one with a given phone number.",
    { phone: z.string().optional(), ...paging },
    (account, args) => {
      const found = account.contacts.all().filter(({ phone }) => !args.phone || digits(phone) === digits(args.phone));
      return page("contacts", found, args);
    },
  );

  tools.read(
    "get_contacts",
    "Gets contacts by id, each with the time of their last message.",
    { ids: z.array(z.string()).min(1) },
    (account, { ids }) => ({
      contacts: ids.map((id) => ({
        ...account.contacts.get(id),
        last_inbound_at: account.conversations.get(id).last_inbound_at,
      })),
    }),
  );

  tools.write(
    "update_contact",
    "Changes a contact's name or phone number, or blocks or unblocks them.",
    {
      contact_id: z.string(),
      version: z.int().describe("The version that this change was made against."),
      name: z.string().min(1).optional(),
      phone: z.string().min(1).optional(),
      blocked: z.boolean().optional(),
    },
    (account, { contact_id, version, ...changes }) => {
      const contact = account.contacts.get(contact_id);
      if (contact.version !== version) throw new Rejection(409, "conflict", "The contact has changed since.");
      account.record(contact, "updated");
      return { contact: account.contacts.put({ ...contact, ...changes, version: version + 1 }) };
    },
  );

  tools.read("list_flows", "Lists flows, each with the number that customers write to.", {}, (account) => ({
    flows: account.flows.all(),
  }));

  tools.read(
    "get_history",
    "Lists what was done to a contact, queue, campaign or other resource, and by whom.",
    { resource_id: z.string(), ...paging },
    (account, args) => {
      const changes = account.history.all().filter((change) => change.resource_id === args.resource_id);
      return page("changes", changes, args);
    },
  );
}

function digits(phone: string): string {
  return phone.replaceAll(/\D/g, "");
}
