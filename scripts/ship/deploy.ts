// Takes one environment from nothing, or from any earlier deploy, to this version. Each step looks before it acts,
// so a deploy that stopped part-way is finished by running it again.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "./project.ts";
import { DEVELOPMENT, freshSecrets, keepSecrets, OWN_SECRETS, type Vars } from "./secrets.ts";
import * as wrangler from "./wrangler.ts";

export async function deploy(environment: Environment): Promise<void> {
  const file = `.secrets.${environment.name}`;
  const missing = await missingSecrets(environment);
  // On disk before they are sent: Cloudflare never gives one back, and an upload can fail after it took effect.
  const secrets = chooseSecrets(missing, file);
  await createDatabase(environment);
  // The schema goes first, so that no request meets new code over old tables.
  await wrangler.run(["d1", "migrations", "apply", "DB", "--remote", "--force", environment.flag]);
  await upload(environment, secrets);
  console.log(farewell(environment, missing, file));
}

/** Only a Worker that does not exist has none. Any other failure must stop the deploy, or it would replace them. */
async function missingSecrets({ flag }: Environment): Promise<string[]> {
  const listed = await wrangler.capture(["secret", "list", "--format", "json", flag]).catch((error: Error) => {
    if (/Worker "[^"]+"( \(env: [^)]+\))? not found/.test(error.message)) return "[]";
    throw error;
  });
  const present = namesIn(listed);
  return OWN_SECRETS.filter((name) => !present.includes(name));
}

function chooseSecrets(names: string[], file: string): Vars {
  const chosen = Object.entries(keepSecrets(file, freshSecrets(names))).filter(([name]) => names.includes(name));
  for (const [name, value] of chosen) {
    if (value.startsWith(DEVELOPMENT) || value.length < 32) {
      throw new Error(`${name} in ${file} is a development secret, or under 32 characters. Delete that line.`);
    }
  }
  return Object.fromEntries(chosen);
}

async function createDatabase({ flag, database }: Environment): Promise<void> {
  if (database.database_id) return;
  if (namesIn(await wrangler.capture(["d1", "list", "--json", flag])).includes(database.database_name)) return;
  const jurisdiction = database.jurisdiction ? ["--jurisdiction", database.jurisdiction] : [];
  await wrangler.capture(["d1", "create", database.database_name, ...jurisdiction, flag]);
  console.log(`Created the database ${database.database_name}.`);
}

/** The code and any new secrets go up as one version. Wrangler creates a bucket that is bound and missing. */
async function upload({ flag }: Environment, secrets: Vars): Promise<void> {
  if (Object.keys(secrets).length === 0) return wrangler.run(["deploy", flag]);
  const directory = mkdtempSync(join(tmpdir(), "sluice-"));
  try {
    const file = join(directory, "secrets.json");
    writeFileSync(file, JSON.stringify(secrets), { mode: 0o600 });
    await wrangler.run(["deploy", "--secrets-file", file, flag]);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

function namesIn(list: string): string[] {
  return (JSON.parse(list) as { name: string }[]).map(({ name }) => name);
}

function farewell({ name }: Environment, set: string[], file: string): string {
  if (set.length === 0) return `\nDeployed ${name}. Its secrets are unchanged. Check it with \`sluice doctor\`.`;
  return `
Deployed ${name}, and set ${set.join(" and ")} from ${file}.

Keep a copy of SIGNING_SECRET in a password manager. Cloudflare never shows a secret again, and a rotation that
keeps your keys and audit chains needs the old value.

Then, with the URL above:

  export SLUICE_URL=https://… SLUICE_VARS=${file}
  sluice policy push
  sluice doctor
`;
}
