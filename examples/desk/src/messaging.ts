// Conversations, sending, templates and campaigns. Sending adds to the outbox, and nothing leaves it.

import { z } from "zod";
import { page, paging } from "../../mcp.ts";
import type { Account, Billing, Contact } from "./account.ts";
import type { Tools } from "./tools.ts";

const recipients = z.array(z.string()).min(1).describe("The ids of the contacts to write to.");
const templated = { contact_ids: recipients, template_id: z.string() };

export function addMessagingTools(tools: Tools): void {
  tools.read(
    "get_conversation",
    "Gets the messages to and from a contact.",
    { contact_id: z.string() },
    (account, args) => {
      const { last_inbound_at, messages } = account.conversations.get(args.contact_id);
      return {
        contact_id: args.contact_id,
        name: account.contacts.get(args.contact_id).name,
        last_inbound_at,
        messages,
      };
    },
  );

  tools.write(
    "receive_message",
    "Takes in a message from a contact. The messaging network calls this.",
    { contact_id: z.string(), text: z.string(), sent_at: z.iso.datetime() },
    (account, { contact_id, text, sent_at }) => {
      account.converse(contact_id, "in", text, new Date(sent_at));
      return { received: true };
    },
  );

  tools.write(
    "send_message",
    "Sends free text to one or more contacts who wrote in the last 24 hours.",
    { contact_ids: recipients, text: z.string().min(1).max(4096) },
    (account, { contact_ids, text }) => send(account, contact_ids, "service", () => text),
  );

  tools.read("list_templates", "Lists message templates.", {}, (account) => ({ templates: account.templates.all() }));

  tools.read("render_template", "Shows what a template would say to each contact.", templated, (account, args) => {
    const template = account.templates.get(args.template_id);
    const messages = args.contact_ids
      .map((id) => account.contacts.get(id))
      .map((contact) => ({ phone: contact.phone, blocked: contact.blocked, text: fill(template.text, contact) }));
    return { billing: template.billing, messages };
  });

  tools.write("send_template", "Sends a template to one or more contacts, at any time.", templated, (account, args) => {
    const template = account.templates.get(args.template_id);
    return send(account, args.contact_ids, template.billing, (contact) => fill(template.text, contact));
  });

  tools.read("list_outbox", "Lists what the desk would have sent.", paging, (account, args) =>
    page("messages", account.outbox.all(), args),
  );

  tools.read("list_campaigns", "Lists campaigns.", {}, (account) => ({ campaigns: account.campaigns.all() }));

  tools.read("get_campaign", "Gets a campaign.", { campaign_id: z.string() }, (account, args) =>
    account.campaigns.get(args.campaign_id),
  );

  tools.write(
    "cancel_campaign",
    "Stops a campaign. Its record stays.",
    { campaign_id: z.string() },
    (account, args) => {
      const campaign = account.campaigns.get(args.campaign_id);
      account.record(campaign, "cancelled");
      return account.campaigns.put({ ...campaign, status: "cancelled" });
    },
  );
}

function send(account: Account, ids: string[], billing: Billing, textFor: (contact: Contact) => string): object {
  const message_ids = ids.map((id) => {
    const contact = account.contacts.get(id);
    const text = textFor(contact);
    account.converse(id, "out", text);
    account.record(contact, "messaged");
    return account.outbox.add({ flow_id: contact.flow_id, to: contact.phone, text, billing }).id;
  });
  return { sent: message_ids.length, message_ids };
}

function fill(template: string, contact: Contact): string {
  return template.replaceAll("{name}", () => contact.name);
}
