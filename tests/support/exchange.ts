// One HTTP request to the scripted upstream, and the ways to answer it.

import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { type Json, sendJson, tryJson } from "./http.ts";

/** Thrown by a handler to answer with a JSON-RPC error. */
export class RpcError extends Error {
  readonly code: number;
  readonly data: Json;
  readonly status: number;

  constructor(code: number, message: string, { data, status = 200 }: { data?: Json; status?: number } = {}) {
    super(message);
    this.code = code;
    this.data = data;
    this.status = status;
  }
}

export class Exchange {
  readonly httpMethod: string;
  /** With the query. */
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  /** The body as it came. */
  readonly body: string;
  /** The JSON-RPC message, or an empty object. */
  readonly message: Json;
  /** For misbehaving: write to it or destroy it, and return nothing from the handler. */
  readonly response: ServerResponse;
  /** Whether the caller hung up before the reply ended, or sent `notifications/cancelled` for it. */
  cancelled = false;
  /** Requests sent down this reply's stream that await their answer, by id. */
  readonly questions = new Map<unknown, (answer: Json) => void>();

  constructor(request: IncomingMessage, body: string, response: ServerResponse) {
    this.httpMethod = request.method ?? "";
    this.path = request.url ?? "";
    this.headers = request.headers;
    this.body = body;
    this.message = tryJson(body) ?? {};
    this.response = response;
    response.on("close", () => {
      this.cancelled ||= !response.writableFinished;
    });
  }

  get params(): Json {
    return this.message.params ?? {};
  }

  /** The arguments of a tool call or prompt. */
  get args(): Json {
    return this.params.arguments ?? {};
  }

  /** Makes the reply an event stream, if it is not one yet, and sends a message down it. */
  emit(message: Json): void {
    if (!this.response.headersSent) this.response.writeHead(200, { "content-type": "text/event-stream" });
    this.response.write(`event: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  }

  /** Reports progress, if the caller asked for it. */
  progress(progress: number, fields: Json = {}): void {
    const progressToken = this.params._meta?.progressToken;
    if (progressToken === undefined) return;
    this.emit({ method: "notifications/progress", params: { progressToken, progress, ...fields } });
  }

  /** Sends a log message at level info, whether or not the caller asked for any. */
  log(data: Json): void {
    this.emit({ method: "notifications/message", params: { level: "info", data } });
  }

  /** Sends a request to the caller, as a legacy-era server does, and resolves to the whole JSON-RPC response. */
  ask(method: string, params: Json): Promise<Json> {
    const id = crypto.randomUUID();
    return new Promise((resolve) => {
      this.questions.set(id, resolve);
      this.emit({ id, method, params });
    });
  }

  /** Ends the reply with a JSON-RPC `result` or `error`. */
  finish(outcome: Json, { status = 200, stream = false } = {}): void {
    const message = { jsonrpc: "2.0", id: this.message.id, ...outcome };
    if (this.response.headersSent || (stream && status === 200)) {
      this.emit(message);
      this.response.end();
    } else {
      sendJson(this.response, status, message);
    }
  }
}
