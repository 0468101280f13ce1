// The floor: a Worker that forwards through one Durable Object and writes one row, checking nothing.

interface Env {
  KEYS: { getByName(name: string): { fetch(request: Request): Promise<Response> } };
  UPSTREAM: string;
}

interface State {
  storage: { sql: { exec(query: string, ...parameters: unknown[]): unknown } };
}

const JSON_BODY = { "content-type": "application/json" };

export class KeyObject {
  #sql: State["storage"]["sql"];
  #upstream: string;

  constructor(state: State, env: Env) {
    this.#sql = state.storage.sql;
    this.#upstream = env.UPSTREAM;
    this.#sql.exec("CREATE TABLE IF NOT EXISTS calls (at INTEGER, status INTEGER)");
  }

  async fetch(request: Request): Promise<Response> {
    const reply = await fetch(this.#upstream, {
      method: "POST",
      headers: JSON_BODY,
      body: await request.arrayBuffer(),
    });
    const body = await reply.arrayBuffer();
    this.#sql.exec("INSERT INTO calls VALUES (?, ?)", Date.now(), reply.status);
    return new Response(body, { headers: JSON_BODY });
  }
}

export default {
  fetch: (request: Request, env: Env): Promise<Response> => env.KEYS.getByName("key").fetch(request),
};
