// `make dev`: `wrangler dev` with an example behind the gateway, its policy loaded and a key minted.
// The generated configuration, secrets and data live in .state/dev/EXAMPLE; delete that to start afresh.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs, parseEnv } from "node:util";
import { parse as parseToml } from "smol-toml";
import { type Example, randomSecrets, readExample, sharedSecrets } from "./example.ts";
import { BUILD, parsePort, ROOT, scheduleCron, type Vars } from "./runtime.ts";

const WRANGLER = join(ROOT, "node_modules/.bin/wrangler");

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
  await claimPort();
  const secrets = keptSecrets(example);
  startWrangler(example, { ...example.vars, ...(await webhookPrinter(example)) }, secrets);
  await healthy();
  await admin(secrets, "PUT", "/admin/policy?repin=true", example.policy);
  const { token } = await admin(secrets, "POST", "/admin/keys", JSON.stringify(example.key));
  scheduleCron(url);
  console.log(welcome(token, secrets));
} catch (error) {
  console.error(`Sluice could not start: ${(error as Error).message}`);
  process.exit(1);
}

/** Fails if the port is taken, so that the admin token is never sent to whatever holds it. */
async function claimPort(): Promise<void> {
  const probe = createServer().listen(parsePort(options.port), "127.0.0.1");
  await once(probe, "listening").catch((error) => {
    throw new Error(`${error.message}. Choose another port: make dev PORT=8788`);
  });
  await once(probe.close(), "close");
}

/** Secrets are made once and kept, so that earlier keys and audit chains stay valid. */
function keptSecrets(example: Example): Vars {
  const file = join(directory, "gateway", ".dev.vars");
  const kept = existsSync(file) ? (parseEnv(readFileSync(file, "utf8")) as Vars) : {};
  // The prefix is how `sluice doctor` knows one that has strayed into a deployment.
  const own = Object.entries(randomSecrets(["ADMIN_TOKEN", "SIGNING_SECRET"])).map(([name, value]) => [
    name,
    `dev-${value}`,
  ]);
  return { ...Object.fromEntries(own), ...randomSecrets(example.secrets), ...kept };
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

function startWrangler(example: Example, vars: Vars, secrets: Vars): void {
  const backend = parseToml(readFileSync(example.config, "utf8"));
  const { build: _, env: __, ...gateway } = parseToml(readFileSync(join(ROOT, "wrangler.toml"), "utf8"));
  const [database] = gateway.d1_databases as object[];
  const gatewayConfig = writeWorker("gateway", secrets, {
    ...gateway,
    main: join(BUILD, "index.js"),
    vars,
    d1_databases: [{ ...database, migrations_dir: join(ROOT, "migrations") }],
    services: [{ binding: example.binding, service: backend.name }],
  });
  const backendConfig = writeWorker("backend", sharedSecrets(example, secrets), { ...backend, main: example.main });

  const local = ["--local", "--persist-to", join(directory, "data"), "--config", gatewayConfig];
  execFileSync(process.execPath, [WRANGLER, "d1", "migrations", "apply", "DB", ...local], {
    stdio: ["ignore", "ignore", "inherit"],
  });

  const address = ["--ip", "127.0.0.1", "--port", options.port];
  const wrangler = spawn(process.execPath, [WRANGLER, "dev", ...local, "--config", backendConfig, ...address], {
    stdio: ["ignore", "inherit", "inherit"],
  });
  wrangler.on("exit", (code) => process.exit(code ?? 1));
  process.on("exit", () => wrangler.kill());
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => wrangler.kill());
}

/** Wrangler reads a Worker's secrets from beside its configuration, so each Worker gets a directory. */
function writeWorker(name: string, secrets: Vars, config: object): string {
  mkdirSync(join(directory, name), { recursive: true });
  const dotenv = Object.entries(secrets).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(join(directory, name, ".dev.vars"), dotenv.join(""), { mode: 0o600 });
  const path = join(directory, name, "wrangler.json");
  writeFileSync(path, JSON.stringify(config, null, 2));
  return path;
}

async function healthy(): Promise<void> {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(200)) {
    const response = await fetch(`${url}/healthz`).catch(() => undefined);
    if (response?.ok) return;
    if (response) throw new Error(`/healthz answered ${response.status}: ${await response.text()}`);
  }
  throw new Error(`nothing answered at ${url}`);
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
