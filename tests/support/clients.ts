// The official TypeScript clients, connected with a key. Each closes when the enclosing test or file ends.

import { after } from "node:test";
import { Client, type ClientOptions, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Json } from "./http.ts";
import { MODERN } from "./protocol.ts";

/** An `Agent` will do. */
export interface Credentials {
  url: string;
  token: string;
}

const CLIENT_INFO = { name: "test-client", version: "1.0.0" };

/** The 1.x client, which speaks the legacy era. */
export async function connectV1({ url, token }: Credentials, capabilities: Json = {}): Promise<ClientV1> {
  const client = new ClientV1(CLIENT_INFO, { capabilities });
  await client.connect(new TransportV1(new URL(url), bearer(token)));
  after(() => client.close());
  return client;
}

/** The 2.x client, held to the modern era unless `options` has its own `versionNegotiation`. */
export async function connectV2({ url, token }: Credentials, options: ClientOptions = {}): Promise<Client> {
  const client = new Client(CLIENT_INFO, { versionNegotiation: { mode: { pin: MODERN } }, ...options });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), bearer(token)));
  after(() => client.close());
  return client;
}

function bearer(token: string) {
  return { requestInit: { headers: { authorization: `Bearer ${token}` } } };
}
