// The HMAC that every request must carry. `auth.hmac` in policy.toml describes the same string.

import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { Rejection } from "../../table.ts";

const MAX_SKEW_SECONDS = 300;

export function verifySignature(request: Request, body: Uint8Array, secret: string): void {
  const timestamp = request.headers.get("X-Timestamp") ?? "";
  const { pathname, search } = new URL(request.url);
  const signed = [timestamp, request.method, pathname + search, sha256(body)].join("\n");

  const encoder = new TextEncoder();
  const expected = encoder.encode(createHmac("sha256", secret).update(signed).digest("hex"));
  const sent = encoder.encode(request.headers.get("X-Signature") ?? "");
  if (sent.length !== expected.length || !timingSafeEqual(sent, expected)) {
    throw new Rejection(401, "bad_signature", "X-Signature does not match the request.");
  }
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= MAX_SKEW_SECONDS)) {
    throw new Rejection(401, "stale_signature", "X-Timestamp is too far from the present.");
  }
}

export function sha256(data: Uint8Array | string): string {
  return createHash("sha256").update(data).digest("hex");
}
