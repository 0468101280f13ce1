// Loopback servers that stop with the test that started them, and waiting without fixed sleeps.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

/** Parsed JSON from the wire, whose shape the assertions check. */
// biome-ignore lint/suspicious/noExplicitAny: narrowing it first would only repeat each assertion
export type Json = any;

export interface Loopback {
  /** Such as http://127.0.0.1:40123, with no trailing slash. */
  url: string;
  /** Stops early, dropping open connections. */
  stop(): Promise<void>;
}

/** Serves `handle` on a free port, until the enclosing test or file ends. */
export async function listen(
  handle: (request: IncomingMessage, response: ServerResponse) => unknown,
): Promise<Loopback> {
  // An idle connection is never closed from this side, where the close could cross a request on its way.
  const server = createServer({ keepAliveTimeout: 0 }, handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () =>
    new Promise<void>((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  after(stop);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop };
}

/** A port that was free a moment ago, for a program that cannot pick its own. */
export async function freePort(): Promise<number> {
  const { url, stop } = await listen(() => {});
  await stop();
  return Number(new URL(url).port);
}

/** Ends a response with a JSON body. */
export function sendJson(response: ServerResponse, status: number, body: Json, headers: Record<string, string> = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

/** The text as JSON, or undefined where it is not JSON. */
export function tryJson(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Polls until `probe` gives a truthy value, and returns it. `what` completes "timed out waiting for". */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  timeoutMs = 20_000,
): Promise<NonNullable<Exclude<T, false>>> {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 10; Date.now() < deadline; pause = Math.min(pause * 2, 250)) {
    const value = await probe();
    if (value) return value as NonNullable<Exclude<T, false>>;
    await sleep(pause);
  }
  throw new Error(`timed out waiting for ${what}`);
}
