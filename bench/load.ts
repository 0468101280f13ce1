// Load on loopback, over bare sockets so that the client costs little. Only correct replies count.

import { connect, type Socket } from "node:net";
import { MARKER } from "./data.ts";

export interface Endpoint {
  url: string;
  token: string;
  /** The protocol version to name, for a server that does not speak the current one. */
  version?: string;
  session?: string;
}

/** One unit of work on a connection. It returns whether every reply in it was correct. */
export type Work = (connection: Connection) => Promise<boolean>;

export interface Sample {
  perSecond: number;
  medianMs: number;
  wrong: number;
}

const META = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
  progressToken: 1,
};

export class Connection {
  #endpoint: Endpoint;
  #url: URL;
  #socket: Socket;
  #chunks: Buffer[] = [];
  #missing = 0;
  #waiting?: (reply: Buffer) => void;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.#url = new URL(endpoint.url);
    this.#socket = this.#open();
  }

  /** An MCP request. Returns the raw HTTP response, which is empty if the connection was lost. */
  request(method: string, params: { name?: string; arguments?: object } = {}): Promise<Buffer> {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta: META } });
    const head = [
      `POST ${this.#url.pathname} HTTP/1.1`,
      `host: ${this.#url.host}`,
      `authorization: Bearer ${this.#endpoint.token}`,
      "content-type: application/json",
      "accept: application/json, text/event-stream",
      `mcp-protocol-version: ${this.#endpoint.version ?? "2026-07-28"}`,
      `mcp-method: ${method}`,
      ...(params.name ? [`mcp-name: ${params.name}`] : []),
      ...(this.#endpoint.session ? [`mcp-session-id: ${this.#endpoint.session}`] : []),
      `content-length: ${Buffer.byteLength(body)}`,
    ];
    if (this.#socket.destroyed) this.#socket = this.#open();
    this.#socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
    return new Promise((resolve) => {
      this.#waiting = resolve;
    });
  }

  call(name: string, args: object = { id: "it_1" }): Promise<Buffer> {
    return this.request("tools/call", { name, arguments: args });
  }

  close(): void {
    this.#socket.destroy();
  }

  #open(): Socket {
    const socket = connect({ host: "127.0.0.1", port: Number(this.#url.port), noDelay: true });
    socket.on("data", (chunk: Buffer) => this.#receive(chunk));
    return socket.on("error", () => {}).on("close", () => this.#finish([]));
  }

  #receive(chunk: Buffer): void {
    if (this.#chunks.push(chunk) === 1) {
      const bodyAt = chunk.indexOf("\r\n\r\n") + 4;
      this.#missing = bodyAt + Number(/content-length: (\d+)/i.exec(chunk.toString("latin1", 0, bodyAt))?.[1]);
    }
    this.#missing -= chunk.length;
    const lastChunk = Number.isNaN(this.#missing) && chunk.toString("latin1", chunk.length - 5) === "0\r\n\r\n";
    if (this.#missing <= 0 || lastChunk) this.#finish(this.#chunks);
  }

  #finish(chunks: Buffer[]): void {
    this.#chunks = [];
    this.#waiting?.(Buffer.concat(chunks));
  }
}

export function isCorrect(reply: Buffer, expected = MARKER): boolean {
  return reply.toString("latin1", 9, 12) === "200" && reply.includes(expected);
}

/** A call of one tool, whose reply must hold `expected`. */
export function calling(tool: string, expected = MARKER): Work {
  return async (connection) => isCorrect(await connection.call(tool), expected);
}

export async function load(endpoint: Endpoint, work: Work, connections: number, seconds: number): Promise<Sample> {
  const times: number[] = [];
  let wrong = 0;
  const started = performance.now();
  const drive = async () => {
    const connection = new Connection(endpoint);
    for (let at = performance.now(); at < started + seconds * 1000; at = performance.now()) {
      if (await work(connection)) times.push(performance.now() - at);
      else wrong++;
    }
    connection.close();
  };
  await Promise.all(Array.from({ length: connections }, drive));
  return { perSecond: (times.length * 1000) / (performance.now() - started), medianMs: median(times), wrong };
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}
