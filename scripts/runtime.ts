// Runs the built gateway on workerd, with the bindings of wrangler.toml and its migrations applied.
// Requests go straight to workerd's own socket, which unlike Cloudflare's edge sets no CF-Connecting-IP.

import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import {
  convertV4MiniflareOptions,
  Miniflare,
  type V4ModuleDefinition,
  type V4WorkerOptions,
  type V4WorkerOptionsShape,
} from "miniflare";
import { unstable_getMiniflareWorkerOptions, unstable_readConfig, unstable_splitSqlQuery } from "wrangler";
import type { Vars } from "./ship/secrets.ts";

export const ROOT = resolve(import.meta.dirname, "..");

/** The directory that holds index.js and index_bg.wasm. */
export const BUILD = resolve(ROOT, process.env.SLUICE_BUILD ?? "build");

/** The gateway's name among the runtime's Workers. */
export const GATEWAY = "sluice";

export type { Vars };

export interface LaunchOptions {
  /** Where D1, the objects and R2 keep their files. */
  state: string;
  /** Variables and secrets. */
  vars: Vars;
  /** Default: a free one. */
  port?: number;
  /** Other Workers, by the name of the service binding that reaches them. */
  services?: Record<string, V4WorkerOptions>;
  /** Binds an R2 bucket as ARCHIVE. */
  archive?: boolean;
  /** Opens V8's inspector on loopback. */
  inspectorPort?: number;
  /** JavaScript to run in place of the gateway, with its bindings. It can import the gateway as "./index.js". */
  entry?: string;
  /** Receives each line that a Worker logs. */
  log: (line: string) => void;
}

export interface Runtime {
  /** Such as http://127.0.0.1:8787, with no trailing slash. */
  url: string;
  miniflare: Miniflare;
}

export async function launch(options: LaunchOptions): Promise<Runtime> {
  const configured = configuredWorker(join(ROOT, "wrangler.toml"));
  const services = Object.entries(options.services ?? {});
  const gateway: V4WorkerOptions = {
    ...configured,
    name: GATEWAY,
    modulesRoot: BUILD,
    modules: modules(options.entry),
    bindings: { ...configured.bindings, ...options.vars },
    serviceBindings: Object.fromEntries(services.map(([binding]) => [binding, binding])),
    r2Buckets: options.archive ? ["ARCHIVE"] : [],
    unsafeDirectSockets: [{ host: "127.0.0.1", port: options.port }],
  };
  const others = services.map(([name, worker]) => ({ ...worker, name, unsafeDirectSockets: [{ host: "127.0.0.1" }] }));
  const running = (workers: V4WorkerOptions[]) =>
    convertV4MiniflareOptions({
      workers,
      host: "127.0.0.1",
      port: 0,
      cf: false,
      inspectorPort: options.inspectorPort,
      resourcePersistencePath: resolve(options.state),
      unsafeTriggerHandlers: true,
      handleStructuredLogs: ({ message }) => options.log(message),
    });

  // The database comes up alone first, so that the port never answers before the schema is there.
  const { compatibilityDate, d1Databases } = configured;
  const miniflare = new Miniflare(running([{ compatibilityDate, d1Databases, modules: true, script: "" }]));
  try {
    await migrate(miniflare);
    await miniflare.setOptions(running([gateway, ...others]));
    return { url: (await miniflare.unsafeGetDirectURL(GATEWAY)).origin, miniflare };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}

/** The settings and bindings of a Wrangler configuration, without its code or any local secrets file. */
export function configuredWorker(path: string): V4WorkerOptionsShape {
  const config = unstable_readConfig({ config: path });
  const { modulesRules: _, ...worker } = unstable_getMiniflareWorkerOptions(config).workerOptions;
  return { ...worker, bindings: config.vars };
}

function modules(entry?: string): V4ModuleDefinition[] {
  const gateway = [
    { type: "ESModule" as const, path: join(BUILD, "index.js") },
    { type: "CompiledWasm" as const, path: join(BUILD, "index_bg.wasm") },
  ];
  if (entry === undefined) return gateway;
  const main = { type: "ESModule" as const, path: join(BUILD, "entry.js"), contents: entry };
  return entry.includes("./index.js") ? [main, ...gateway] : [main];
}

/** Applies each new migration in one transaction, and records it as `wrangler d1 migrations apply` does. */
async function migrate(miniflare: Miniflare): Promise<void> {
  const db = await miniflare.getD1Database("DB");
  await db.exec(
    "CREATE TABLE IF NOT EXISTS d1_migrations (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)",
  );
  const applied = (await db.prepare("SELECT name FROM d1_migrations").raw()).flat();
  const directory = join(ROOT, "migrations");
  for (const name of readdirSync(directory).sort()) {
    if (!name.endsWith(".sql") || applied.includes(name)) continue;
    const statements = unstable_splitSqlQuery(readFileSync(join(directory, name), "utf8"));
    await db.batch([
      ...statements.map((sql) => db.prepare(sql)),
      db.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name),
    ]);
  }
}
