// The gateway's own two secrets, and the dotenv files that keep them.

import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";

export type Vars = Record<string, string>;

export const OWN_SECRETS = ["ADMIN_TOKEN", "SIGNING_SECRET"];

/** How `sluice doctor` and a deploy know a development secret that has strayed. */
export const DEVELOPMENT = "dev-";

export function freshSecrets(names: string[], prefix = ""): Vars {
  return Object.fromEntries(names.map((name) => [name, prefix + randomBytes(32).toString("hex")]));
}

/** Adds those that the file lacks, and returns all that it then holds. What is there is never changed. */
export function keepSecrets(file: string, secrets: Vars): Vars {
  const text = existsSync(file) ? readText(file) : "";
  const kept = parseEnv(text) as Vars;
  const lines = Object.entries(secrets).flatMap(([name, value]) => (name in kept ? [] : `${name}=${value}\n`));
  if (lines.length > 0) appendFileSync(file, lineEnd(text) + lines.join(""), { mode: 0o600 });
  return { ...secrets, ...kept };
}

/** A file's text, without a byte order mark. */
export function readText(file: string): string {
  return new TextDecoder().decode(readFileSync(file));
}

/** What must follow this text before another line can. */
export function lineEnd(text: string): string {
  return text === "" || text.endsWith("\n") ? "" : "\n";
}
