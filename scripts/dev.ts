// `make dev`: `wrangler dev` with an example behind the gateway, its policy loaded and a key minted.
// The generated configuration, secrets and data live in .state/dev/EXAMPLE; delete that to start afresh.

import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { parse as parseToml } from "smol-toml";
import { type Example, randomSecrets, readExample, sharedSecrets } from "./example.ts";
import { BUILD, ROOT } from "./runtime.ts";
import { parsePort, startLocal } from "./ship/local.ts";
import { DEVELOPMENT, freshSecrets, keepSecrets, OWN_SECRETS, type Vars } from "./ship/secrets.ts";

const { values: options } = parseArgs({
  options: {
    example: { type: "string", default: "desk" },
    port: { type: "string", default: "8787" },
    state: { type: "string", default: ".state/dev" },
  },
});
const url = `http://127.0.0.1:${options.port}`;
const directory = resolve(options.state, options.example);

try {
  const example = readExample(options.example);
  const secrets = keptSecrets(example);
  await startWrangler(example, { ...example.vars, ...(await webhookPrinter(example)) }, secrets);
  await admin(secrets, "PUT", "/admin/policy?repin=true", example.policy);
  const { token } = await admin(secrets, "POST", "/admin/keys", JSON.stringify(example.key));
  console.log(welcome(token, secrets));
} catch (error) {
  console.error(`Sluice could not start: ${(error as Error).message}`);
  process.exit(1);
}

/** Secrets are made once and kept, so that earlier keys and audit chains stay valid. */
function keptSecrets(example: Example): Vars {
  const fresh = { ...freshSecrets(OWN_SECRETS, DEVELOPMENT), ...randomSecrets(example.secrets) };
  return keepSecrets(workerFile("gateway", ".dev.vars"), fresh);
}

/** Points the example's webhook URLs at a receiver that prints what arrives. */
async function webhookPrinter(example: Example): Promise<Vars> {
  const names = Object.keys(example.vars).filter((name) => name.endsWith("WEBHOOK_URL"));
  if (names.length === 0) return {};
  const receiver = createServer(async (request, response) => {
    console.log(`webhook ${await text(request)}`);
    response.writeHead(204).end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const { port } = receiver.address() as AddressInfo;
  return Object.fromEntries(names.map((name) => [name, `http://127.0.0.1:${port}/`]));
}

async function startWrangler(example: Example, vars: Vars, secrets: Vars): Promise<void> {
  const backend = parseToml(readFileSync(example.config, "utf8"));
  const { build: _, env: __, ...gateway } = parseToml(readFileSync(join(ROOT, "wrangler.toml"), "utf8"));
  const [database] = gateway.d1_databases as object[];
  const config = writeConfig("gateway", {
    ...gateway,
    main: join(BUILD, "index.js"),
    vars,
    d1_databases: [{ ...database, migrations_dir: join(ROOT, "migrations") }],
    services: [{ binding: example.binding, service: backend.name }],
  });
  keepSecrets(workerFile("backend", ".dev.vars"), sharedSecrets(example, secrets));
  const services = [writeConfig("backend", { ...backend, main: example.main })];
  await startLocal({ port: parsePort(options.port), config, services, state: join(directory, "data") });
}

function writeConfig(worker: string, config: object): string {
  const path = workerFile(worker, "wrangler.json");
  writeFileSync(path, JSON.stringify(config, null, 2));
  return path;
}

/** Wrangler reads a Worker's secrets from beside its configuration, so each Worker gets a directory. */
function workerFile(worker: string, name: string): string {
  mkdirSync(join(directory, worker), { recursive: true });
  return join(directory, worker, name);
}

async function admin(secrets: Vars, method: string, path: string, body: string): Promise<{ token: string }> {
  const type = method === "PUT" ? "application/toml" : "application/json";
  const headers = { authorization: `Bearer ${secrets.ADMIN_TOKEN}`, "content-type": type };
  const response = await fetch(url + path, { method, headers, body });
  const reply = await response.text();
  if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${reply}`);
  return JSON.parse(reply);
}

function welcome(token: string, secrets: Vars): string {
  const server = { type: "http", url: `${url}/mcp`, headers: { Authorization: `Bearer ${token}` } };
  return `
Sluice is running in front of the ${options.example} example.

  MCP URL      ${url}/mcp
  Token        ${token}

  Console      ${url}/console (sign in with the admin token)
  Admin token  ${secrets.ADMIN_TOKEN}

For your MCP client's configuration:

  ${JSON.stringify({ mcpServers: { sluice: server } })}

Or from another terminal:

  curl ${url}/mcp -H 'Content-Type: application/json' \\
    -H 'Authorization: Bearer ${token}' \\
    -d '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'

Ctrl-C stops it.
`;
}
