// The folder that a gateway is run and deployed from: its wrangler.toml, and a copy of the Worker that it names.

import { appendFileSync, cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parse } from "smol-toml";
import { lineEnd, readText } from "./secrets.ts";

export const CONFIG = "wrangler.toml";

export interface Database {
  binding: string;
  database_name: string;
  database_id?: string;
  jurisdiction?: string;
}

export interface Environment {
  name: string;
  /** What selects it on Wrangler's command line. */
  flag: string;
  database: Database;
}

interface Section {
  d1_databases?: Database[];
  durable_objects?: { bindings?: { name: string }[] };
  env?: Record<string, Section>;
}

/** This file is two levels below it, both as source and in the bundle. */
const PACKAGE = resolve(import.meta.dirname, "../..");

/** The configuration names a copy, so that it holds wherever and however the package is installed. */
const COPY = ".sluice";

const IGNORED = ["node_modules", COPY, ".wrangler", ".dev.vars*", ".secrets.*"];

/** Writes what the folder lacks, and brings its copy of the Worker up to this package's version. */
export function prepareProject(): void {
  // A checkout is a project already, which builds its own Worker.
  if (process.cwd() === PACKAGE) return;
  const foreign = ["wrangler.json", "wrangler.jsonc"].find(existsSync);
  if (foreign) throw new Error(`Wrangler would read ${foreign}. Give Sluice a folder of its own.`);
  if (!existsSync(CONFIG)) {
    writeFileSync(CONFIG, template());
    console.log(`Wrote ${CONFIG}.`);
  }
  // Another Worker's folder is refused before anything is added to it.
  readEnvironment("production");
  ignoreInGit();
  rmSync(COPY, { recursive: true, force: true });
  cpSync(join(PACKAGE, "dist/worker"), COPY, { recursive: true });
  cpSync(join(PACKAGE, "migrations"), join(COPY, "migrations"), { recursive: true });
}

export function readEnvironment(name: string): Environment {
  const top = readConfig();
  const sections = new Map(Object.entries({ production: top, ...top.env }));
  const section = sections.get(name);
  if (!section) {
    throw new Error(`${CONFIG} has no environment "${name}". Choose from: ${[...sections.keys()].join(", ")}.`);
  }
  const database = databaseOf(section);
  if (!database || !section.durable_objects?.bindings?.some((binding) => binding.name === "KEYS")) {
    throw new Error(
      `${CONFIG} lacks the binding DB or KEYS for ${name}. If it is another Worker's, give Sluice a folder of its own.`,
    );
  }
  return { name, flag: `--env=${section === top ? "" : name}`, database };
}

function readConfig(): Section {
  try {
    return parse(readText(CONFIG)) as Section;
  } catch (error) {
    throw new Error(`${CONFIG}: ${(error as Error).message}`);
  }
}

function databaseOf(section: Section): Database | undefined {
  return section.d1_databases?.find(({ binding, database_name }) => binding === "DB" && database_name);
}

/** The checkout's configuration, comments included, with nothing to build. */
function template(): string {
  return readFileSync(join(PACKAGE, CONFIG), "utf8")
    .replace(/^\[build\]\s+command = .*\s+/m, "")
    .replace(/^main = .*/m, `main = "${COPY}/index.js"`)
    .replace(/^database_name = .*/gm, `$&\nmigrations_dir = "${COPY}/migrations"`);
}

function ignoreInGit(): void {
  const text = existsSync(".gitignore") ? readText(".gitignore") : "";
  const present = text.split("\n").map((line) => line.trim());
  const missing = IGNORED.filter((pattern) => !present.includes(pattern));
  if (missing.length > 0) appendFileSync(".gitignore", `${lineEnd(text)}${missing.join("\n")}\n`);
}
