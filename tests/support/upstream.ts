// A scripted MCP server on loopback. It is strict about its era, records all that it receives, and can misbehave.

import { text as readText } from "node:stream/consumers";
import { Exchange, RpcError } from "./exchange.ts";
import { type Json, type Loopback, listen } from "./http.ts";
import { type Era, headerValue, LEGACY, META, MODERN, mirroredName } from "./protocol.ts";
import type { ToolResult } from "./results.ts";

/** Returns the JSON-RPC result, throws an `RpcError`, or returns nothing and deals with `exchange.response` itself. */
export type Handler = (params: Json, exchange: Exchange) => Json;

/** A tool's definition as it is listed, and `run`, which gets the arguments. By default it echoes them. */
export interface Tool {
  run?: Handler;
  description?: string;
  /** Default: any object. */
  inputSchema?: Json;
  [field: string]: Json;
}

/** All of it is read on each request, so a test may change `upstream.script` as it goes. */
export interface Script {
  /** Default: modern. Requests of the other era are refused. */
  era?: Era;
  /** In the legacy era, issue a session id and demand it. */
  sessions?: boolean;
  /** Answer with event streams rather than JSON. */
  stream?: boolean;
  tools?: Record<string, Tool>;
  /** Handlers by JSON-RPC method, over the built-in ones. */
  methods?: Record<string, Handler>;
  /** Sees each HTTP request first. A truthy return means that it has dealt with `exchange.response`. */
  intercept?: (exchange: Exchange) => unknown;
}

export interface Upstream extends Loopback {
  /** Ends in /mcp. */
  url: string;
  script: Script;
  /** Every HTTP request so far. */
  requests: Exchange[];
  /** The sessions in force. Clear it to expire them. */
  sessions: Set<string>;
  /** The requests for one JSON-RPC method, whether or not they were served. */
  received(method: string): Exchange[];
  /** The tool calls that ran, of one tool or of all. */
  calls(tool?: string): Exchange[];
}

/** A result with the value as structured content and as JSON text. */
export function jsonResult(value: Json): ToolResult {
  return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value };
}

/** A result with one text block. */
export function textResult(text: string): ToolResult {
  return { content: [{ type: "text", text }] };
}

/** Starts an upstream that stops when the enclosing test or file ends. */
export async function startUpstream(script: Script = {}): Promise<Upstream> {
  const server = new ScriptedServer(script);
  const { url, stop } = await listen(async (request, response) => {
    await server.serve(new Exchange(request, await readText(request), response));
  });
  return {
    url: `${url}/mcp`,
    stop,
    script,
    requests: server.requests,
    sessions: server.sessions,
    received: (method) => server.requests.filter(({ message }) => message.method === method),
    calls: (tool) => server.calls.filter(({ params }) => tool === undefined || params.name === tool),
  };
}

const SERVER_INFO = { name: "scripted-upstream", version: "1.0.0" };
const CAPABILITIES = { tools: {}, resources: {}, prompts: {}, completions: {}, logging: {} };
const CACHEABLE = /^server\/discover$|\/list$|^resources\/read$/;

class ScriptedServer {
  readonly requests: Exchange[] = [];
  readonly calls: Exchange[] = [];
  readonly sessions = new Set<string>();
  readonly #script: Script;

  constructor(script: Script) {
    this.#script = script;
  }

  async serve(exchange: Exchange): Promise<void> {
    this.requests.push(exchange);
    if (await this.#script.intercept?.(exchange)) return;
    if (exchange.httpMethod !== "POST") return void exchange.response.writeHead(405).end();
    const { id, method } = exchange.message;
    const modern = this.#script.era !== LEGACY;
    try {
      if (modern) checkEnvelope(exchange);
      else this.#checkSession(exchange);
      if (id === undefined || method === undefined) return this.#accept(exchange);

      const handler = this.#script.methods?.[method] ?? this.#builtIn(modern)[method];
      if (!handler) throw new RpcError(-32601, "Method not found", { status: modern ? 404 : 200 });
      const result = await handler(exchange.params, exchange);
      if (result === undefined) return;
      const hints = CACHEABLE.test(method) && { ttlMs: 0, cacheScope: "public" };
      const envelope = modern && { resultType: "complete", ...hints };
      exchange.finish({ result: { ...envelope, ...result } }, { stream: this.#script.stream });
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      const { code, message, data, status } = error;
      exchange.finish({ error: { code, message, data } }, { status, stream: this.#script.stream });
    }
  }

  #builtIn(modern: boolean): Record<string, Handler> {
    const tools = this.#script.tools ?? {};
    const common: Record<string, Handler> = {
      "tools/list": () => ({
        tools: Object.entries(tools).map(([name, { run: _, ...definition }]) => ({
          name,
          description: `The ${name} tool.`,
          inputSchema: { type: "object" },
          ...definition,
        })),
      }),
      "tools/call": ({ name }, exchange) => {
        const tool = tools[name];
        if (!tool) throw new RpcError(-32602, `Unknown tool: ${name}`);
        if (modern) checkParamHeaders(tool, exchange);
        this.calls.push(exchange);
        return (tool.run ?? jsonResult)(exchange.args, exchange);
      },
    };
    if (modern) {
      const _meta = { [META.serverInfo]: SERVER_INFO };
      return {
        ...common,
        "server/discover": () => ({ supportedVersions: [MODERN], capabilities: CAPABILITIES, _meta }),
      };
    }
    const initialize: Handler = (_, { response }) => {
      if (this.#script.sessions) {
        const session = crypto.randomUUID();
        this.sessions.add(session);
        response.setHeader("mcp-session-id", session);
      }
      return { protocolVersion: LEGACY, capabilities: CAPABILITIES, serverInfo: SERVER_INFO };
    };
    return { ...common, initialize, ping: () => ({}), "logging/setLevel": () => ({}) };
  }

  #checkSession({ message, headers }: Exchange): void {
    if (message.method === "initialize") return;
    const refuse = (status: number, reason: string) => new RpcError(-32000, reason, { status });
    if (headers["mcp-protocol-version"] !== LEGACY) throw refuse(400, "Unsupported protocol version");
    if (!this.#script.sessions) return;
    const session = headers["mcp-session-id"];
    if (typeof session !== "string") throw refuse(400, "Mcp-Session-Id is required");
    if (!this.sessions.has(session)) throw refuse(404, "Session not found");
  }

  /** Takes a notification or an answer to the exchange that it is about. */
  #accept({ message, params, headers, response }: Exchange): void {
    for (const earlier of this.requests) {
      if (earlier.headers["mcp-session-id"] !== headers["mcp-session-id"]) continue;
      if (message.method === undefined) earlier.questions.get(message.id)?.(message);
      if (message.method === "notifications/cancelled" && earlier.message.id === params.requestId) {
        earlier.cancelled = true;
      }
    }
    response.writeHead(202).end();
  }
}

function checkEnvelope(exchange: Exchange): void {
  const { message, params } = exchange;
  const version = params._meta?.[META.version];
  if (!version || !params._meta[META.capabilities]) throw new RpcError(-32602, "_meta is incomplete", { status: 400 });
  checkHeader(exchange, "mcp-protocol-version", version);
  checkHeader(exchange, "mcp-method", message.method);
  checkHeader(exchange, "mcp-name", mirroredName(message.method, params));
  if (version !== MODERN) {
    const data = { supported: [MODERN], requested: version };
    throw new RpcError(-32022, "Unsupported protocol version", { status: 400, data });
  }
}

function checkParamHeaders(tool: Tool, exchange: Exchange): void {
  for (const [name, schema] of Object.entries<Json>(tool.inputSchema?.properties ?? {})) {
    const header = schema["x-mcp-header"];
    if (header) checkHeader(exchange, `mcp-param-${header.toLowerCase()}`, exchange.args[name]?.toString());
  }
}

function checkHeader({ headers }: Exchange, name: string, value: string | undefined): void {
  if (headers[name] === (value && headerValue(value))) return;
  throw new RpcError(-32020, `${name} does not match the body`, { status: 400 });
}
