// The npm package, used from a folder outside the checkout. Deploys run the real Wrangler against a stand-in API.
// One file, because its set-up writes dist/.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseEnv } from "node:util";
import { ROOT } from "../../scripts/runtime.ts";
import { Agent } from "../support/agent.ts";
import { freePort, type Json, until } from "../support/http.ts";
import { echoTool, startNotes } from "../support/notes.ts";
import { assertOk } from "../support/results.ts";
import { Account } from "./cloudflare.ts";
import { Folder, MANIFEST, SHIPPED } from "./folder.ts";

const MIGRATIONS = readdirSync(join(ROOT, "migrations")).sort();

test("the package has the gateway's version, and holds no source, example or secret", () => {
  assert.equal(MANIFEST.version, /^version = "(.*)"/m.exec(readFileSync(join(ROOT, "Cargo.toml"), "utf8"))?.[1]);
  const allowed = /^(dist\/(bin|worker)\/|migrations\/|policies\/|(LICENSE|README\.md|package\.json|wrangler\.toml)$)/;
  for (const path of SHIPPED) assert.match(path, allowed);
});

test("npm builds when it packs or installs elsewhere, and not for an install in the checkout", () => {
  const checkout = new Folder().directory;
  cpSync(join(ROOT, "scripts/ship/prepare"), join(checkout, "scripts/ship/prepare"));
  // In place of the build, a script that is known by its exit code.
  writeFileSync(join(checkout, "scripts/build-worker"), "#!/bin/sh\nexit 42\n", { mode: 0o755 });
  const builds = (npm_command: string, INIT_CWD: string) => {
    const env = { PATH: process.env.PATH, npm_command, INIT_CWD };
    return spawnSync("bash", ["scripts/ship/prepare"], { cwd: checkout, env }).status;
  };
  assert.deepEqual([builds("install", checkout), builds("ci", join(checkout, "scripts"))], [0, 0]);
  assert.deepEqual([builds("pack", checkout), builds("install", new Folder().directory)], [42, 42]);
});

test("Wrangler accepts each environment with no warning, and each has every binding", async () => {
  const folder = new Folder();
  await folder.run("sluice-gateway", ["init"]);
  for (const [name, database] of Object.entries({ "": "sluice", staging: "sluice-staging" })) {
    const said = await folder.run("wrangler", ["deploy", "--dry-run", `--env=${name}`]);
    assert.doesNotMatch(said, /warning/i);
    for (const binding of ["KEYS (KeyObject)", `DB (${database})`, "METRICS"]) {
      assert.ok(said.includes(`env.${binding}`), said);
    }
  }
});

test("init keeps what the user wrote, and has git ignore the secrets", async () => {
  const folder = new Folder();
  folder.write(".gitignore", "notes.txt\r\n.wrangler\r\nlast");
  await folder.run("sluice-gateway", ["init"]);
  const edited = `\uFEFF${folder.read("wrangler.toml").replace('"sluice"', '"mine"').replaceAll("\n", "\r\n")}`;
  folder.write("wrangler.toml", edited);
  await folder.run("sluice-gateway", ["init"]);
  assert.equal(folder.read("wrangler.toml"), edited);
  const ignored = "notes.txt\r\n.wrangler\r\nlast\nnode_modules\n.sluice\n.dev.vars*\n.secrets.*\n";
  assert.equal(folder.read(".gitignore"), ignored);
});

test("a mistake is named before anything is run", async () => {
  const mistakes: [string[], Record<string, string>, RegExp][] = [
    [["delpoy"], {}, /no command "delpoy"/],
    [["deploy", "staging"], {}, /Unexpected argument 'staging'/],
    [["deploy", "--env", "stage"], {}, /no environment "stage". Choose from: production, staging/],
    [["dev", "--port", "http"], {}, /must be a number/],
    [["deploy"], { "wrangler.toml": 'name = "shop"' }, /another Worker's/],
    [["deploy"], { "wrangler.jsonc": "{}" }, /would read wrangler.jsonc/],
    [["dev"], { "wrangler.toml": "name = " }, /wrangler.toml: Invalid TOML/],
  ];
  for (const [args, files, message] of mistakes) {
    const folder = new Folder();
    for (const [name, content] of Object.entries(files)) folder.write(name, content);
    assert.match(await folder.run("sluice-gateway", args, 1), message);
  }
});

test("dev takes an empty folder to a guarded call, keeps the user's variables, and stops on a signal", async (t) => {
  const notes = await startNotes();
  const folder = new Folder();
  folder.write(".dev.vars", "NOTES_TOKEN=sample-upstream-token");
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const child = folder.start("sluice-gateway", ["dev", "--port", `${port}`]);
  t.after(() => child.kill());
  let said = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (said += chunk));
  await until("dev to start", () => said.includes("Ctrl-C") || child.exitCode !== null, 120_000);
  assert.ok(said.includes(`export SLUICE_URL=${url}`), said);

  const { ADMIN_TOKEN, SIGNING_SECRET } = parseEnv(folder.read(".dev.vars"));
  for (const secret of [ADMIN_TOKEN, SIGNING_SECRET]) assert.match(`${secret}`, /^dev-[0-9a-f]{64}$/);
  const admin = async (method: string, path: string, body: string): Promise<Json> => {
    const response = await fetch(url + path, { method, body, headers: { authorization: `Bearer ${ADMIN_TOKEN}` } });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  };
  const upstream = `[upstreams.notes]\nurl = "${notes.url}"\nauth = { bearer = "NOTES_TOKEN" }\n`;
  await admin("PUT", "/admin/policy", upstream + echoTool("send", "write"));
  const agent = new Agent(`${url}/mcp`, await admin("POST", "/admin/keys", '{"name": "agent", "scopes": []}'));
  assertOk(await agent.confirm(await agent.propose("send")));

  child.kill();
  await once(child, "exit");
  await assert.rejects(fetch(`${url}/healthz`));
});

test("a first deploy makes everything, and later ones replace no secret", async () => {
  const account = new Account();
  const folder = new Folder(await account.serve());
  folder.write(".dev.vars", "ADMIN_TOKEN=dev-must-not-ship\nOTHER=dev-must-not-ship\n");

  const said = await folder.run("sluice-gateway", ["deploy"]);
  assert.match(said, /Keep a copy of SIGNING_SECRET/);
  const first = account.workers.get("sluice");
  assert.ok(first);
  assert.deepEqual(first.secrets, { ...parseEnv(folder.read(".secrets.production")) });
  assert.equal(statSync(join(folder.directory, ".secrets.production")).mode & 0o777, 0o600);
  for (const secret of Object.values(first.secrets)) assert.ok(/^[0-9a-f]{64}$/.test(secret) && !said.includes(secret));
  assert.deepEqual(bindingsOf(first), ["ADMIN_TOKEN", "DB", "KEYS", "METRICS", "SIGNING_SECRET"]);
  assert.ok(first.code.includes("KeyObject") && !JSON.stringify(first).includes("must-not-ship"));
  assert.ok(first.metadata.keep_bindings.includes("plain_text"));
  assert.deepEqual(first.crons, [{ cron: "* * * * *" }]);
  assert.deepEqual(migrated(account), { sluice: MIGRATIONS });

  // From another machine, where the file is not, and with a secret that only the Worker knows.
  const elsewhere = new Folder(await account.serve());
  const rotated = { ...first.secrets, SIGNING_SECRET: "rotated" };
  first.secrets = { ...rotated };
  assert.match(await elsewhere.run("sluice-gateway", ["deploy"]), /secrets are unchanged/);
  assert.notEqual(account.workers.get("sluice"), first);
  assert.deepEqual(account.workers.get("sluice")?.secrets, rotated);
  assert.deepEqual(migrated(account), { sluice: MIGRATIONS });
});

test("staging gets its own Worker, database and bucket, and a stopped deploy resumes with its secrets", async () => {
  const account = new Account();
  const folder = new Folder(await account.serve());
  await folder.run("sluice-gateway", ["init"]);
  folder.write("wrangler.toml", folder.read("wrangler.toml").replace(/^# (?=\[\[|binding|bucket_name)/gm, ""));

  account.refuses = /\/query$/;
  await folder.run("sluice-gateway", ["deploy", "--env", "staging"], 1);
  assert.equal(account.workers.size, 0, "no code goes up over a failed migration");
  const chosen = { ...parseEnv(folder.read(".secrets.staging")) };

  account.refuses = undefined;
  await folder.run("sluice-gateway", ["deploy", "--env", "staging"]);
  assert.deepEqual([...account.workers.keys()], ["sluice-staging"]);
  const worker = account.workers.get("sluice-staging");
  assert.deepEqual(worker?.secrets, chosen);
  assert.deepEqual(bindingsOf(worker), ["ADMIN_TOKEN", "ARCHIVE", "DB", "KEYS", "METRICS", "SIGNING_SECRET"]);
  assert.deepEqual(migrated(account), { "sluice-staging": MIGRATIONS });
  assert.deepEqual(account.buckets, ["sluice-staging-archive"]);
});

test("a deploy changes nothing if it cannot list the secrets, or was given a development one", async () => {
  const account = new Account();
  const folder = new Folder(await account.serve());
  account.refuses = /\/secrets$/;
  assert.match(await folder.run("sluice-gateway", ["deploy"], 1), /refused by the test/);

  account.refuses = undefined;
  folder.write(".secrets.production", `SIGNING_SECRET=dev-${"5a".repeat(32)}\n`);
  assert.match(await folder.run("sluice-gateway", ["deploy"], 1), /SIGNING_SECRET .* is a development secret/);
  assert.deepEqual([account.workers.size, account.databases.length], [0, 0]);
});

function bindingsOf(worker: Json): string[] {
  return worker.metadata.bindings.map(({ name }: Json) => name).sort();
}

/** Each database's applied migrations. */
function migrated({ databases }: Account): Record<string, unknown[]> {
  const applied = databases.map(({ name, sql }) => {
    const rows = sql.prepare("SELECT name FROM d1_migrations ORDER BY id").all();
    return [name, rows.map((row) => row.name)];
  });
  return Object.fromEntries(applied);
}
