// The gateway with a meter around it. It adds up the runtime's own counters of what is billed, and
// serves the sums at /meter. The objects run in this same isolate, so they share them.

// @ts-expect-error The build is beside this module only when it runs.
import Gateway, { KeyObject as Unmetered } from "./index.js";

// biome-ignore lint/suspicious/noExplicitAny: the runtime's own objects, patched from outside
type Runtime = any;

const sums = { objectRequests: 0, alarms: 0, objectRows: 0, databaseRows: 0 };
const patched = new WeakSet<object>();

/** Calls `count` with each result of a method, on every object of that kind. */
function meter(instance: object, method: string, count: (result: Runtime) => unknown): void {
  const prototype = Object.getPrototypeOf(instance);
  const original = prototype[method];
  if (patched.has(original)) return;
  prototype[method] = function (...parameters: unknown[]) {
    const result = original.apply(this, parameters);
    count(result);
    return result;
  };
  patched.add(prototype[method]);
}

async function countRows(pending: Promise<Runtime>): Promise<void> {
  for (const result of [await pending].flat()) sums.databaseRows += result.meta.rows_written;
}

export class KeyObject {
  #object: Runtime;

  constructor(state: Runtime, env: Runtime) {
    meter(state.storage.sql, "exec", (cursor) => (sums.objectRows += cursor.rowsWritten));
    // Setting an alarm is billed as one row written.
    meter(state.storage, "setAlarm", () => sums.objectRows++);
    meter(env.DB, "batch", countRows);
    meter(env.DB.prepare("SELECT 1"), "all", countRows);
    this.#object = new Unmetered(state, env);
  }

  fetch(request: Request): Promise<Response> {
    sums.objectRequests++;
    return this.#object.fetch(request);
  }

  alarm(): Promise<void> {
    sums.alarms++;
    return this.#object.alarm();
  }
}

export default {
  fetch: (request: Request, env: Runtime, context: Runtime): Response | Promise<Response> =>
    request.url.endsWith("/meter") ? Response.json(sums) : new Gateway(context, env).fetch(request),
};
