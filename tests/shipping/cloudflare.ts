// A stand-in for the part of Cloudflare's API that Wrangler uses in a deploy. Its databases are real SQLite.

import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { buffer } from "node:stream/consumers";
import { unstable_splitSqlQuery } from "wrangler";
import { type Json, listen, sendJson } from "../support/http.ts";

interface Worker {
  /** What the last upload said about itself. */
  metadata: Json;
  /** The text of its modules, end to end. */
  code: string;
  secrets: Record<string, string>;
  crons?: Json;
}

const SUBDOMAIN = { enabled: true, previews_enabled: false };

/** An error as the API reports it. */
class Failure extends Error {
  readonly status: number;
  readonly code: number;

  constructor(status: number, code: number, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export class Account {
  readonly workers = new Map<string, Worker>();
  readonly databases: { uuid: string; name: string; sql: DatabaseSync }[] = [];
  readonly buckets: string[] = [];
  /** Requests whose "METHOD /path" matches are refused. */
  refuses?: RegExp;

  /** Serves until the enclosing test ends, and returns the variables that send Wrangler here. */
  async serve(): Promise<NodeJS.ProcessEnv> {
    const { url } = await listen(async (request, response) => {
      try {
        sendJson(response, 200, { success: true, errors: [], result: await this.#answer(request) });
      } catch (error) {
        const { status = 400, code = 1, message } = error as Failure;
        sendJson(response, status, { success: false, errors: [{ code, message }], result: null });
      }
    });
    return { CLOUDFLARE_API_BASE_URL: url, CLOUDFLARE_API_TOKEN: "sample", CLOUDFLARE_ACCOUNT_ID: "sample" };
  }

  async #answer(request: IncomingMessage): Promise<Json> {
    const path = request.url?.replace("/accounts/sample", "").replace(/\?.*/, "");
    const line = `${request.method} ${path}`;
    const headers = { "content-type": request.headers["content-type"] ?? "" };
    const body = new Response(await buffer(request), { headers });
    if (this.refuses?.test(line)) throw new Failure(400, 1, "refused by the test");

    const routes: [RegExp, (name: string) => Json][] = [
      [/^GET \/d1\/database$/, () => this.databases],
      [/^POST \/d1\/database$/, async () => this.#createDatabase(await body.json())],
      [/^GET \/d1\/database\/([^/]+)$/, (name) => this.#database(name)],
      [/^POST \/d1\/database\/([^/]+)\/query$/, async (name) => this.#query(name, await body.json())],
      [/^GET \/r2\/buckets$/, () => ({ buckets: this.buckets.map((name) => ({ name })) })],
      [/^POST \/r2\/buckets$/, async () => this.buckets.push(((await body.json()) as Json).name)],
      [/^GET \/r2\/buckets\/([^/]+)$/, (name) => this.#bucket(name)],
      [/^GET \/workers\/subdomain$/, () => ({ subdomain: "sample" })],
      [/^GET \/workers\/scripts$/, () => [...this.workers.keys()].map((name) => this.#script(name))],
      [/^GET \/workers\/services\/([^/]+)$/, (name) => ({ default_environment: { script: this.#script(name) } })],
      [/^PUT \/workers\/scripts\/([^/]+)$/, async (name) => this.#upload(name, await body.formData())],
      [/^POST \/workers\/scripts\/([^/]+)\/versions$/, async (name) => this.#upload(name, await body.formData())],
      [/^POST \/workers\/scripts\/([^/]+)\/deployments$/, () => ({ id: randomUUID() })],
      [/^GET \/workers\/scripts\/([^/]+)\/secrets$/, (name) => this.#secrets(name)],
      [/^GET \/workers\/scripts\/([^/]+)\/settings$/, (name) => this.#settings(name)],
      [/^GET \/workers\/scripts\/([^/]+)\/deployments$/, () => ({ deployments: [] })],
      [/^PATCH \/workers\/scripts\/([^/]+)\/script-settings$/, () => ({})],
      [
        /^GET \/workers\/workers\/([^/]+)$/,
        (name) => ({ subdomain: { ...SUBDOMAIN, url: `https://${name}.example.com` } }),
      ],
      [/^POST \/workers\/scripts\/([^/]+)\/subdomain$/, () => SUBDOMAIN],
      [/^PUT \/workers\/scripts\/([^/]+)\/schedules$/, async (name) => this.#schedule(name, await body.json())],
    ];
    for (const [pattern, handle] of routes) {
      const match = pattern.exec(line);
      if (match) return handle(match[1] ?? "");
    }
    throw new Error(`the stand-in does not know ${line}`);
  }

  #createDatabase({ name }: Json): Json {
    if (this.databases.some((database) => database.name === name)) throw new Failure(400, 7502, "it exists");
    this.databases.push({ uuid: randomUUID(), name, sql: new DatabaseSync(":memory:") });
    return this.#database(name);
  }

  #database(nameOrId: string) {
    const found = this.databases.find(({ uuid, name }) => [uuid, name].includes(nameOrId));
    if (!found) throw new Failure(404, 7404, "no such database");
    return found;
  }

  #query(id: string, { sql }: Json): Json {
    const results = unstable_splitSqlQuery(sql).map((statement) => this.#database(id).sql.prepare(statement).all());
    return results.map((rows) => ({ success: true, results: rows, meta: { duration: 0 } }));
  }

  #bucket(name: string): Json {
    if (!this.buckets.includes(name)) throw new Failure(404, 10006, "no such bucket");
    return { name };
  }

  #worker(name: string): Worker {
    const worker = this.workers.get(name);
    if (!worker) throw new Failure(404, 10007, "no such Worker");
    return worker;
  }

  #script(name: string): Json {
    return { id: name, migration_tag: this.#worker(name).metadata.migrations?.new_tag };
  }

  #settings(name: string): Json {
    const bindings: Json[] = this.#worker(name).metadata.bindings;
    return { bindings: bindings.map((binding) => ({ id: binding.database_id, ...binding })) };
  }

  #secrets(name: string): Json {
    return Object.keys(this.#worker(name).secrets).map((secret) => ({ name: secret, type: "secret_text" }));
  }

  #schedule(name: string, crons: Json): Json {
    this.#worker(name).crons = crons;
    return { schedules: crons };
  }

  /** As on Cloudflare, earlier secrets last only if the upload asks for that. */
  async #upload(name: string, form: FormData): Promise<Json> {
    const metadata = JSON.parse(form.get("metadata") as string);
    const secrets = metadata.keep_bindings?.includes("secret_text") ? { ...this.workers.get(name)?.secrets } : {};
    for (const binding of metadata.bindings) if (binding.type === "secret_text") secrets[binding.name] = binding.text;
    const modules = [...form.values()].filter((part) => typeof part !== "string");
    const code = (await Promise.all(modules.map((module) => module.text()))).join("");
    this.workers.set(name, { metadata, code, secrets });
    return { id: randomUUID(), startup_time_ms: 0, resources: { script: {} } };
  }
}
