// A webhook receiver that checks each delivery with the Standard Webhooks reference library.

import { randomBytes } from "node:crypto";
import { text as readText } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { type Json, listen, tryJson, until } from "./http.ts";

export interface Delivery {
  headers: Record<string, string>;
  /** The body as it came. */
  text: string;
  body: Json;
  /** Whether its signature holds under the receiver's secret. */
  verified: boolean;
}

export interface Receiver {
  /** The value for the policy's `url_secret`. */
  url: string;
  /** The value for the policy's `signing_secret`. */
  secret: string;
  /** Every attempt so far, failed ones included. */
  deliveries: Delivery[];
  /** Gives the status to answer with. Replace it to fail or stall. */
  respond: (delivery: Delivery) => number | Promise<number>;
  /** Waits for a delivery of this event type, or one that passes this test. */
  next(wanted: string | ((delivery: Delivery) => unknown)): Promise<Delivery>;
}

/** Starts a receiver that stops when the enclosing test or file ends. */
export async function startReceiver(): Promise<Receiver> {
  const { url } = await listen(async (request, response) => {
    const text = await readText(request);
    const headers = request.headers as Record<string, string>;
    const delivery = { headers, text, body: tryJson(text), verified: verifies(receiver.secret, text, headers) };
    receiver.deliveries.push(delivery);
    response.writeHead(await receiver.respond(delivery)).end();
  });
  const receiver: Receiver = {
    url: `${url}/hook`,
    secret: `whsec_${randomBytes(32).toString("base64")}`,
    deliveries: [],
    respond: () => 204,
    next: (wanted) =>
      until(`the webhook ${wanted}`, () =>
        receiver.deliveries.find(typeof wanted === "string" ? ({ body }) => body?.type === wanted : wanted),
      ),
  };
  return receiver;
}

function verifies(secret: string, text: string, headers: Record<string, string>): boolean {
  try {
    new Webhook(secret).verify(text, headers);
    return true;
  } catch {
    return false;
  }
}
