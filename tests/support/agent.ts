// An agent's side of /mcp in plain HTTP, so that a test sees and controls all that is on the wire.

import assert from "node:assert/strict";
import { request as httpRequest } from "node:http";
import { type Json, tryJson } from "./http.ts";
import { type Era, headerValue, LEGACY, META, MODERN, mirroredName } from "./protocol.ts";
import type { ToolResult } from "./results.ts";

/** An HTTP reply from /mcp, read to its end. */
export interface Reply {
  status: number;
  headers: Headers;
  /** The body as it came. */
  text: string;
  /** Of the JSON-RPC response, where there is one. */
  id?: Json;
  result?: Json;
  error?: Json;
  /** What an event stream carried before the response. */
  events: Json[];
}

export interface SendOptions {
  /** Added to the usual headers. Null removes one. */
  headers?: Record<string, string | null>;
  signal?: AbortSignal;
  /** The JSON-RPC id. Default: the next number. */
  id?: string | number;
  /** Hears each notification or request on the reply's event stream as it arrives. */
  onEvent?: (message: Json) => unknown;
}

/** One key, speaking one era. In the legacy era it shakes hands before its first request. */
export class Agent {
  readonly url: string;
  readonly id: string;
  readonly token: string;
  readonly era: Era;
  readonly #capabilities: Json;
  #session?: Promise<string | null>;
  #lastId = 0;

  constructor(url: string, key: { id: string; token: string }, era: Era = MODERN, capabilities: Json = {}) {
    this.url = url;
    this.id = key.id;
    this.token = key.token;
    this.era = era;
    this.#capabilities = capabilities;
  }

  /** The same key as a new client, of the given era and with the given client capabilities. */
  speaking(era: Era, capabilities: Json = {}): Agent {
    return new Agent(this.url, this, era, capabilities);
  }

  /** Calls a tool and returns its result, which may be a refusal. Anything but a result fails the test. */
  call(name: string, args: Json = {}, options?: SendOptions): Promise<ToolResult> {
    return this.result("tools/call", { name, arguments: args }, options);
  }

  /** Calls a tool that must answer with a proposal, and returns the proposal. */
  async propose(name: string, args: Json = {}): Promise<Json> {
    const result = await this.call(name, args);
    assert.ok(result.structuredContent?.proposal_id, `expected a proposal, got ${JSON.stringify(result)}`);
    return result.structuredContent;
  }

  /** Calls `confirm_change` on a proposal that `propose` returned. */
  confirm(proposal: { proposal_id: string }, options?: SendOptions): Promise<ToolResult> {
    return this.call("confirm_change", { proposal_id: proposal.proposal_id }, options);
  }

  /** The tools that this key is shown. */
  async tools(): Promise<Json[]> {
    return (await this.result("tools/list")).tools;
  }

  /** Sends a request that must succeed, and returns its result. */
  async result(method: string, params?: Json, options?: SendOptions): Promise<Json> {
    const reply = await this.request(method, params, options);
    assert.ok(reply.status === 200 && reply.result, `${method} gave ${reply.status}: ${reply.text}`);
    return reply.result;
  }

  /** Sends a well-formed request and returns whatever comes back, such as a 429 or a JSON-RPC error. */
  request(method: string, params?: Json, options: SendOptions = {}): Promise<Reply> {
    const headers = { ...this.mirrors(method, params), ...options.headers };
    return this.post(JSON.stringify(this.message(method, params, options.id)), { ...options, headers });
  }

  /**
   * Sends a modern-era request, ignores the reply, and returns a function that hangs up. It resets the connection,
   * because workerd notices an ordinary close, such as an aborted `fetch`, only when it next writes.
   */
  abandon(method: string, params: Json): () => void {
    const headers = { ...this.#headers(), "mcp-protocol-version": MODERN, ...this.mirrors(method, params) };
    const request = httpRequest(this.url, { method: "POST", headers, agent: false }, (reply) => reply.resume());
    request.on("error", () => {}).end(JSON.stringify(this.message(method, params)));
    return () => void request.socket?.resetAndDestroy();
  }

  /** Sends a notification, or a response to a request that came down an event stream. */
  send(message: Json): Promise<Reply> {
    return this.post(JSON.stringify({ jsonrpc: "2.0", ...message }), { headers: this.mirrors(message.method) });
  }

  /** Posts any body at all, with the token, the version and the session. */
  async post(body: RequestInit["body"], options: SendOptions = {}): Promise<Reply> {
    if (this.era === LEGACY) this.#session ??= this.#initialize();
    const session = (await this.#session) ?? null;
    const headers = { "mcp-protocol-version": this.era, "mcp-session-id": session, ...options.headers };
    return this.#post(body, { ...options, headers });
  }

  /** A request as this era writes it, for a test to alter and `post`. */
  message(method: string, params: Json = {}, id: string | number = ++this.#lastId): Json {
    if (this.era === LEGACY) return { jsonrpc: "2.0", id, method, params };
    const _meta = { [META.version]: MODERN, [META.capabilities]: this.#capabilities, ...params._meta };
    return { jsonrpc: "2.0", id, method, params: { ...params, _meta } };
  }

  /** The headers in which this era repeats parts of a request. */
  mirrors(method?: string, params?: Json): Record<string, string> {
    if (this.era === LEGACY || !method) return {};
    const name = mirroredName(method, params);
    return { "mcp-method": method, ...(name !== undefined && { "mcp-name": headerValue(name) }) };
  }

  async #initialize(): Promise<string | null> {
    const clientInfo = { name: "test-agent", version: "1.0.0" };
    const params = { protocolVersion: LEGACY, capabilities: this.#capabilities, clientInfo };
    const reply = await this.#post(JSON.stringify(this.message("initialize", params)), {});
    assert.equal(reply.result?.protocolVersion, LEGACY, `initialize gave ${reply.status}: ${reply.text}`);
    const session = reply.headers.get("mcp-session-id");
    const initialized = await this.#post(JSON.stringify({ jsonrpc: "2.0", method: "notifications/initialized" }), {
      headers: { "mcp-protocol-version": LEGACY, "mcp-session-id": session },
    });
    assert.equal(initialized.status, 202);
    return session;
  }

  #headers(): Record<string, string> {
    return {
      authorization: `Bearer ${this.token}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    };
  }

  async #post(body: RequestInit["body"], { headers: extra = {}, signal, onEvent }: SendOptions): Promise<Reply> {
    const headers = new Headers(this.#headers());
    for (const [name, value] of Object.entries(extra)) {
      if (value === null) headers.delete(name);
      else headers.set(name, value);
    }
    return readReply(await fetch(this.url, { method: "POST", headers, body, signal, duplex: "half" }), onEvent);
  }
}

async function readReply(response: Response, onEvent: SendOptions["onEvent"]): Promise<Reply> {
  const reply: Reply = { status: response.status, headers: response.headers, text: "", events: [] };
  const settle = ({ id, result, error }: Json = {}) => Object.assign(reply, { id, result, error });
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    reply.text = await response.text();
    return settle(tryJson(reply.text));
  }
  let pending = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    reply.text += chunk;
    const lines = (pending + chunk).split("\n");
    pending = lines.pop() ?? "";
    for (const line of lines.filter((line) => /^data:\s*\S/.test(line))) {
      const message = JSON.parse(line.slice("data:".length));
      if (message.method) {
        reply.events.push(message);
        await onEvent?.(message);
      } else {
        settle(message);
      }
    }
  }
  return reply;
}
