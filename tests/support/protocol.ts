// The two eras of MCP, as both the test agent and the test upstream speak them.

/** No sessions: each request carries its version and capabilities. */
export const MODERN = "2026-07-28";

/** The last revision that starts with `initialize`. */
export const LEGACY = "2025-11-25";

export const ERAS = [MODERN, LEGACY] as const;

export type Era = (typeof ERAS)[number];

/** Keys of `_meta` in the modern era. */
export const META = {
  version: "io.modelcontextprotocol/protocolVersion",
  capabilities: "io.modelcontextprotocol/clientCapabilities",
  logLevel: "io.modelcontextprotocol/logLevel",
  serverInfo: "io.modelcontextprotocol/serverInfo",
} as const;

/** The value that the Mcp-Name header mirrors, for the methods that have one. */
export function mirroredName(method: string, params: { name?: string; uri?: string } = {}): string | undefined {
  if (method === "resources/read") return params.uri;
  return method === "tools/call" || method === "prompts/get" ? params.name : undefined;
}

/** A value as an Mcp-Name or Mcp-Param header carries it. */
export function headerValue(value: string): string {
  return /^[!-~]([ -~]*[!-~])?$/.test(value) ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}
