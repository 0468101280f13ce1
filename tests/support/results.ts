// Reading tool results: refusals, text and data.

import assert from "node:assert/strict";
import type { Json } from "./http.ts";

export interface ToolResult {
  content: Json[];
  structuredContent?: Json;
  isError?: boolean;
  _meta?: Json;
  [field: string]: Json;
}

/** The code of Sluice's refusal, or undefined for any other result. */
export function refusalCode(result: ToolResult): string | undefined {
  return result._meta?.["sluice/refusal"]?.code;
}

/** Asserts that the result is a well-formed refusal with this code, and returns its text. */
export function assertRefused(result: ToolResult, code: string): string {
  assert.equal(refusalCode(result), code, `expected ${code}, got ${JSON.stringify(result)}`);
  assert.equal(result.isError, true);
  assert.equal(result.structuredContent, undefined);
  assert.equal(result.content.length, 1);
  const text = textOf(result);
  assert.ok(text.startsWith(code), `the text should start with ${code}: ${text}`);
  return text;
}

/** Asserts that the result is neither a refusal nor an upstream's error, and returns it. */
export function assertOk(result: ToolResult): ToolResult {
  assert.ok(!result.isError, `expected success, got ${JSON.stringify(result)}`);
  return result;
}

/** All text blocks, as the agent sees them. */
export function textOf(result: ToolResult): string {
  return result.content
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");
}

/** The text without the fences that mark it untrusted. */
export function unfenced(text: string): string {
  return text.replace(/<untrusted-(\w+)>(.*?)<\/untrusted-\1>/gs, "$2");
}

/** The structured content of a successful result, without fences or the note about them. */
export function dataOf(result: ToolResult): Json {
  assert.ok(assertOk(result).structuredContent, `expected structured content, got ${JSON.stringify(result)}`);
  const { _untrusted, ...data } = result.structuredContent;
  return JSON.parse(JSON.stringify(data), (_, value) => (typeof value === "string" ? unfenced(value) : value));
}
