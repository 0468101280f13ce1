// The people who work at the desk: their queues, and invitations to join.

import { z } from "zod";
import { Rejection } from "../../table.ts";
import type { Account } from "./account.ts";
import type { Tools } from "./tools.ts";

const invitee = { email: z.email(), role: z.enum(["agent", "admin"]) };

export function addTeamTools(tools: Tools): void {
  tools.read("list_queues", "Lists queues with their members, past and present.", {}, (account) => ({
    queues: account.queues.all(),
  }));

  tools.read("get_queue", "Gets a queue.", { queue_id: z.string() }, (account, args) =>
    account.queues.get(args.queue_id),
  );

  tools.write(
    "leave_queue",
    "Takes an agent off a queue. The record that they served stays.",
    { queue_id: z.string(), agent_id: z.string() },
    (account, { queue_id, agent_id }) => {
      const queue = account.queues.get(queue_id);
      const member = queue.members.find((each) => each.agent_id === agent_id && each.left_at === null);
      if (!member) throw new Rejection(404, "not_a_member", `${agent_id} is not on ${queue_id}.`);
      member.left_at = new Date().toISOString();
      account.record(queue, `${agent_id} left`);
      return account.queues.put(queue);
    },
  );

  tools.read("list_invitations", "Lists invitations.", {}, (account) => ({ invitations: account.invitations.all() }));

  tools.read("render_invitation", "Shows what an invitation would say.", invitee, (account, { email, role }) => ({
    email,
    text: invitationText(account, role),
  }));

  tools.write("invite_member", "Invites someone to the team by e-mail.", invitee, (account, { email, role }) => {
    const invite_url = `https://desk.example.com/join/${crypto.randomUUID()}`;
    const invitation = account.invitations.add({ email, role, invite_url });
    account.outbox.add({ flow_id: "*", to: email, text: invitationText(account, role), billing: "utility" });
    account.record(invitation, "created");
    return invitation;
  });
}

/** The link travels as the e-mail's button, so the text can be shown to anyone. */
function invitationText(account: Account, role: string): string {
  return `You are invited to the ${account.tenant} desk as an ${role}. Use the button below to join.`;
}
