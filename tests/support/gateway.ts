// A real gateway on workerd for a test file, with its own port, state and secrets.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { after } from "node:test";
import { bundleBackend, randomSecrets, readExample } from "../../scripts/example.ts";
import { GATEWAY, type LaunchOptions, launch, type Runtime, type Vars } from "../../scripts/runtime.ts";
import { fireCron } from "../../scripts/ship/local.ts";
import { Agent } from "./agent.ts";
import { type Json, tryJson, until } from "./http.ts";

export interface GatewayOptions extends Pick<LaunchOptions, "archive" | "inspectorPort"> {
  /** A folder to run on, which is deleted afterwards. Default: an empty one. */
  state?: string;
  /** Pushed once the gateway is up. An example's own is `readExample(name).policy`. */
  policy?: string;
  /** Examples whose back ends to bind. Their dev.json variables and fresh secrets are set too. */
  examples?: string[];
  /** Variables and secrets, over the generated ones. Undefined removes one. */
  vars?: Partial<Vars>;
}

export interface AdminReply {
  status: number;
  headers: Headers;
  text: string;
  /** The body parsed, where it is JSON. */
  body: Json;
}

/**
 * Starts a gateway that stops when the enclosing test or file ends. At the top of a file, await it before the first
 * `test`. SLUICE_BUILD names another build directory, and SLUICE_LOG=1 prints the gateway's log.
 */
export async function startGateway({ policy, examples = [], vars, ...options }: GatewayOptions = {}): Promise<Gateway> {
  const backends = examples.map(readExample);
  const allVars = withVars(randomSecrets(["ADMIN_TOKEN", "SIGNING_SECRET"]), {
    ...Object.assign({}, ...backends.map((example) => ({ ...randomSecrets(example.secrets), ...example.vars }))),
    ...vars,
  });
  const services: LaunchOptions["services"] = {};
  for (const example of backends) services[example.binding] = await bundleBackend(example, allVars);

  const logs: string[] = [];
  const log = (line: string) => {
    logs.push(line);
    if (process.env.SLUICE_LOG) console.error(line);
  };
  const launchOptions = {
    ...options,
    state: options.state ?? mkdtempSync(join(tmpdir(), "sluice-")),
    vars: allVars,
    services,
    log,
  };
  const gateway = new Gateway(launchOptions, await launch(launchOptions), logs);
  after(async () => {
    await gateway.miniflare.dispose();
    rmSync(launchOptions.state, { recursive: true });
  });
  if (policy !== undefined) await gateway.pushPolicy(policy);
  return gateway;
}

export class Gateway {
  /** Such as http://127.0.0.1:40123. It stays the same across `restart`. */
  readonly url: string;
  /** Every line that any Worker has logged. */
  readonly logs: string[];
  #options: LaunchOptions;
  #runtime: Runtime;

  constructor(options: LaunchOptions, runtime: Runtime, logs: string[]) {
    this.url = runtime.url;
    this.logs = logs;
    this.#options = { ...options, port: Number(new URL(runtime.url).port) };
    this.#runtime = runtime;
  }

  /** The variables and secrets in force, ADMIN_TOKEN among them. */
  get vars(): Vars {
    return this.#options.vars;
  }

  /** The directory in which the runtime keeps D1, the objects and R2. */
  get state(): string {
    return this.#options.state;
  }

  /** For what has no method here, such as `getR2Bucket("ARCHIVE")`. */
  get miniflare(): Runtime["miniflare"] {
    return this.#runtime.miniflare;
  }

  /** An operator's request, with ADMIN_TOKEN unless `headers` has `authorization`. A string body is sent as it is. */
  async admin(method: string, path: string, body?: Json, headers: Record<string, string> = {}): Promise<AdminReply> {
    const json = typeof body === "object";
    const response = await fetch(this.url + path, {
      method,
      headers: {
        authorization: `Bearer ${this.vars.ADMIN_TOKEN}`,
        ...(json && { "content-type": "application/json" }),
        ...headers,
      },
      body: json ? JSON.stringify(body) : body,
      redirect: "manual",
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: tryJson(text) };
  }

  /** Pushes a policy that must be accepted, and returns its version. */
  async pushPolicy(source: string, { repin = false } = {}): Promise<number> {
    const reply = await this.admin("PUT", `/admin/policy${repin ? "?repin=true" : ""}`, source);
    assert.equal(reply.status, 200, reply.text);
    return reply.body.version;
  }

  /** Mints a key from the fields of POST /admin/keys, and returns a modern-era agent that holds it. */
  async mintKey(fields: Json = {}): Promise<Agent> {
    const reply = await this.admin("POST", "/admin/keys", { name: "test agent", scopes: [], ...fields });
    assert.equal(reply.status, 201, reply.text);
    return new Agent(`${this.url}/mcp`, reply.body);
  }

  /** Every item of an operator's list, across its pages. */
  async list(path: string, filter: Record<string, string> = {}): Promise<Json[]> {
    const reply = await this.admin("GET", `${path}?${new URLSearchParams(filter)}`);
    assert.equal(reply.status, 200, reply.text);
    const { items, next_cursor: cursor } = reply.body;
    return cursor ? [...items, ...(await this.list(path, { ...filter, cursor }))] : items;
  }

  /** Waits until the filter of GET /admin/audit finds at least `count` rows, and returns all of them, oldest first. */
  audit(filter: Record<string, string>, count = 1): Promise<Json[]> {
    return until(`${count} audit rows for ${JSON.stringify(filter)}`, async () => {
      const rows = await this.list("/admin/audit", filter);
      return rows.length >= count && rows.reverse();
    });
  }

  /** Waits for a JSON log line with these fields, and returns it parsed. */
  logLine(fields: Record<string, unknown>): Promise<Json> {
    const matches = (line: Json) => Object.entries(fields).every(([name, value]) => line?.[name] === value);
    return until(`a log line with ${JSON.stringify(fields)}`, () => this.logs.map(tryJson).find(matches));
  }

  /** A request straight to an example's back end, around the gateway. */
  async backend(example: string, path: string, init?: RequestInit): Promise<Response> {
    return fetch(new URL(path, await this.miniflare.unsafeGetDirectURL(example.toUpperCase())), init);
  }

  /** Drops the memory of a key's object and keeps its storage, as Cloudflare does to an idle one. */
  async evict(keyId: string): Promise<void> {
    await this.miniflare.unsafeEvictDurableObject(GATEWAY, "KeyObject", { name: keyId }).catch((error) => {
      if (!error.message.includes("not currently running")) throw error;
    });
  }

  /** Runs one statement on D1 and returns its rows. */
  async sql(statement: string, ...parameters: unknown[]): Promise<Json[]> {
    const db = await this.miniflare.getD1Database("DB", GATEWAY);
    const prepared = db.prepare(statement).bind(...parameters);
    return (await prepared.all()).results;
  }

  /** Evicts a key's object, then runs one statement on its SQLite file and returns the rows. */
  async objectSql(keyId: string, statement: string, ...parameters: SQLInputValue[]): Promise<Json[]> {
    const id = (await this.miniflare.getDurableObjectNamespace("KEYS", GATEWAY)).idFromName(keyId);
    await this.evict(keyId);
    using db = new DatabaseSync(join(this.#options.state, "do", `${GATEWAY}-KeyObject`, `${id}.sqlite`));
    return db
      .prepare(statement)
      .all(...parameters)
      .map((row) => ({ ...row }));
  }

  /** Runs the cron as if scheduled for `at`, and waits for it. It never fires by itself in tests. */
  async cron(at = new Date()): Promise<void> {
    await fireCron(await this.miniflare.ready, at);
  }

  /** Kills workerd, calls in flight and back ends included, and starts it on the same state with `vars` changed. */
  async restart(vars: Partial<Vars> = {}): Promise<void> {
    await this.miniflare.dispose();
    this.#options = { ...this.#options, vars: withVars(this.vars, vars) };
    this.#runtime = await launch(this.#options);
  }

  /** Restarts with the runtime's schedule emptied, as when the platform has given up on every object's alarm. */
  async loseAlarms(): Promise<void> {
    await this.miniflare.dispose();
    const schedule = new DatabaseSync(join(this.#options.state, "do", `${GATEWAY}-KeyObject`, "metadata.sqlite"));
    schedule.exec("DELETE FROM _cf_ALARM");
    schedule.close();
    this.#runtime = await launch(this.#options);
  }
}

function withVars(vars: Vars, changes: Partial<Vars>): Vars {
  return Object.fromEntries(Object.entries({ ...vars, ...changes }).filter(([, value]) => value !== undefined)) as Vars;
}
