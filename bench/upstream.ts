// The one upstream that every subject is measured against: MCP in both eras at /mcp, REST under
// /rest, and a webhook receiver. It does as little as it can. Run as a child process, it sends its port.

import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { CONTACTS, ITEM, RESULTS } from "./data.ts";

const inputSchema = {
  type: "object",
  properties: {
    id: { type: "string", maxLength: 64 },
    tenant_id: { type: "string" },
    limit: { type: "integer", minimum: 1 },
    note: { type: "string" },
  },
  required: ["id"],
  additionalProperties: false,
};
const cacheable = { ttlMs: 0, cacheScope: "private" };
const complete = (result: object): string => JSON.stringify({ resultType: "complete", ...result });

const tools = Object.keys(RESULTS).map((name) => ({ name, description: `Returns the ${name} sample.`, inputSchema }));
const calls = new Map(Object.entries(RESULTS).map(([name, result]) => [name, complete(result)]));
const capabilities = { tools: {} };
const serverInfo = { name: "bench", version: "1" };
const methods = new Map([
  ["server/discover", complete({ supportedVersions: ["2026-07-28", "2025-11-25"], capabilities, ...cacheable })],
  ["initialize", JSON.stringify({ protocolVersion: "2025-11-25", capabilities, serverInfo })],
  ["tools/list", complete({ tools, ...cacheable })],
  ["ping", "{}"],
]);
const rest = new Map([
  ["/rest/small", JSON.stringify(ITEM)],
  ["/rest/page", JSON.stringify(CONTACTS)],
  ["/hook", "{}"],
]);

function send(response: ServerResponse, status: number, body = ""): void {
  response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(body) });
  response.end(body);
}

function answer(body: string, response: ServerResponse): void {
  const { id, method, params } = JSON.parse(body);
  const result = method === "tools/call" ? calls.get(params.name) : methods.get(method);
  const outcome = result ? `"result":${result}` : `"error":{"code":-32601,"message":"Method not found"}`;
  const message = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}`;
  if (id === undefined) send(response, 202);
  else if (params?.name !== "streamed") send(response, 200, message);
  else {
    const progress = { progressToken: params._meta?.progressToken, progress: 1, message: "half way" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(
      `data: ${JSON.stringify({ jsonrpc: "2.0", method: "notifications/progress", params: progress })}\n\n`,
    );
    response.end(`data: ${message}\n\n`);
  }
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const chunks: Buffer[] = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    const fixed = rest.get(request.url?.split("?")[0] ?? "");
    if (fixed) send(response, 200, fixed);
    else if (request.method === "POST") answer(Buffer.concat(chunks).toString(), response);
    else send(response, 405);
  });
});
server.listen(0, "127.0.0.1", () => process.send?.((server.address() as AddressInfo).port));
process.on("disconnect", () => process.exit());
