// The memory of the gateway's isolate, read from outside through V8's inspector.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after } from "node:test";
import { GATEWAY } from "../../scripts/runtime.ts";
import type { Gateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";

export interface Meter {
  /** Bytes of Wasm memory, which grows and never shrinks. */
  wasm(): Promise<number>;
  /** Bytes of JavaScript heap, buffers and external strings, garbage included. */
  javascript(): Promise<number>;
  collectGarbage(): Promise<unknown>;
}

/** The gateway must have been started with `inspectorPort`. */
export async function attachMeter(gateway: Gateway): Promise<Meter> {
  const socket = new WebSocket(new URL(`/core:user:${GATEWAY}`, await gateway.miniflare.getInspectorURL()));
  after(() => socket.close());
  await once(socket, "open");
  const waiting = new Map<number, (message: Json) => void>();
  let contextId: number | undefined;
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    contextId ??= message.params?.context?.id;
    waiting.get(message.id)?.(message);
  };
  async function send(method: string, params: Json = {}): Promise<Json> {
    const id = waiting.size + 1;
    socket.send(JSON.stringify({ id, method, params }));
    const { result, error } = await new Promise<Json>((resolve) => waiting.set(id, resolve));
    assert.ok(result && !result.exceptionDetails, `${method}: ${JSON.stringify(error ?? result)}`);
    return result;
  }

  // Enabling names the Worker's context. Left on, it would also relay every log line.
  await send("Runtime.enable");
  await send("Runtime.disable");
  const expression = "WebAssembly.Memory.prototype";
  const { result: prototype } = await send("Runtime.evaluate", { expression, contextId });
  const memories = () => send("Runtime.queryObjects", { prototypeObjectId: prototype.objectId });
  const { objects } = await memories();
  return {
    async wasm() {
      const functionDeclaration = "function () { return this.reduce((sum, it) => sum + it.buffer.byteLength, 0) }";
      const { result } = await send("Runtime.callFunctionOn", { objectId: objects.objectId, functionDeclaration });
      assert.ok(result.value > 0, "no Wasm memory was found");
      return result.value;
    },
    async javascript() {
      const usage = await send("Runtime.getHeapUsage");
      return usage.usedSize + usage.embedderHeapUsedSize + usage.backingStorageSize;
    },
    // A query for objects collects garbage first.
    collectGarbage: memories,
  };
}
