// A webhook receiver as a policy names it, and picking out the events of one key.

import type { Vars } from "../../scripts/runtime.ts";
import { type Delivery, type Receiver, startReceiver } from "./webhooks.ts";

export interface Alerts {
  receiver: Receiver;
  /** The gateway's secrets for this webhook. */
  vars: Vars;
  /** Its table in a policy, with more settings if given. */
  table(settings?: string): string;
}

export async function startAlerts(name = "ops"): Promise<Alerts> {
  const receiver = await startReceiver();
  const [url, secret] = [`${name.toUpperCase()}_WEBHOOK_URL`, `${name.toUpperCase()}_WEBHOOK_SECRET`];
  return {
    receiver,
    vars: { [url]: receiver.url, [secret]: receiver.secret },
    table: (settings = "") =>
      `\n[webhooks.${name}]\nurl_secret = "${url}"\nsigning_secret = "${secret}"\n${settings}\n`,
  };
}

/** A test for deliveries of one type about one key. */
export function eventOf(key: { id: string }, type: string): (delivery: Delivery) => boolean {
  return ({ body }) => body?.type === type && body.data.key_id === key.id;
}

/** How many events the deliveries carry. One event may be delivered more than once. */
export function distinct(deliveries: Delivery[]): number {
  return new Set(deliveries.map(({ headers }) => headers["webhook-id"])).size;
}
