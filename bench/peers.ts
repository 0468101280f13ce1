// Sluice against three gateways from PyPI. Each is installed on first use, in a virtual environment of its own.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, existsSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SignJWT } from "jose";
import { Connection, calling, type Endpoint, isCorrect } from "./load.ts";
import { policy } from "./policy.ts";
import { atLeast, compare, rate, row, table } from "./report.ts";
import { freshDirectory, Sluice } from "./subjects.ts";

const FILES = join(import.meta.dirname, "peers");
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "sluice", "peers");
const START_SECONDS = 300;

const running: ChildProcess[] = [];
process.on("exit", stopPeers);

export async function peers(upstream: string): Promise<void> {
  const mcp = `${upstream}/mcp`;
  const [forge, fast, ctrl] = [await contextForge(mcp), await fastMcp(mcp), await ctrlrun(mcp)];
  const sluice = await new Sluice(upstream).start();
  await sluice.admin("PUT", "/admin/policy", policy(upstream));
  const guarded = sluice.endpoint((await sluice.mint()).token);
  const small = calling("small");

  // Sluice moves audit rows for a few seconds after its turn, so the peer that has no target goes next.
  const [ours, ofForge, ofFast, ofCtrl] = await compare(
    [
      [guarded, small],
      [forge, calling("bench-small")],
      [fast, small],
      [ctrl, small],
    ],
    32,
  );
  table("Peers, small read, 32 connections", "peer", "Sluice", "the peer", "ratio", "target");
  row("FastMCP", rate(ours), rate(ofFast), ...atLeast(ours.perSecond / ofFast.perSecond, 6));
  row("ctrlrun", rate(ours), rate(ofCtrl), ...atLeast(ours.perSecond / ofCtrl.perSecond, 10));
  row("ContextForge", rate(ours), rate(ofForge), (ours.perSecond / ofForge.perSecond).toFixed(2), "none");
  stopPeers();
  await sluice.stop();
}

async function fastMcp(upstream: string): Promise<Endpoint> {
  const [port, token] = [await freePort(), secret()];
  const origin = await serve("fastmcp", port, [join(FILES, "fastmcp_proxy.py")], {
    UPSTREAM: upstream,
    PORT: port,
    TOKEN: token,
    FASTMCP_CHECK_FOR_UPDATES: "off",
    FASTMCP_TELEMETRY_MODE: "off",
    FASTMCP_LOG_LEVEL: "ERROR",
  });
  return proven({ url: `${origin}/mcp`, token }, "small");
}

async function ctrlrun(upstream: string): Promise<Endpoint> {
  const port = await freePort();
  // It keeps its receipts beside its policy.
  const config = join(freshDirectory(), "ctrlrun.yaml");
  copyFileSync(join(FILES, "ctrlrun.yaml"), config);
  const options = ["--upstream", upstream, "--alias", "bench", "--principal", "bench", "--listen", `127.0.0.1:${port}`];
  const command = [join(FILES, "ctrlrun_gateway.py"), "gateway", ...options];
  const origin = await serve("ctrlrun", port, command, { CTRLRUN_CONFIG: config });
  return proven({ url: `${origin}/mcp`, token: "none" }, "small");
}

async function contextForge(upstream: string): Promise<Endpoint> {
  const [port, key] = [await freePort(), secret()];
  const options = ["--host", "127.0.0.1", "--port", port, "--log-level", "error"];
  const origin = await serve("contextforge", port, ["-m", "uvicorn", "mcpgateway.main:app", ...options], {
    DATABASE_URL: "sqlite:///./mcp.db",
    CACHE_TYPE: "memory",
    REDIS_URL: "",
    JWT_SECRET_KEY: key,
    AUTH_ENCRYPTION_SECRET: secret(),
    BASIC_AUTH_PASSWORD: secret(),
    PLATFORM_ADMIN_PASSWORD: secret(),
    DEFAULT_USER_PASSWORD: secret(),
    SSRF_ALLOW_LOCALHOST: "true",
    RATE_LIMITING_REDIS_ENABLED: "false",
    RATE_LIMIT_MEDIUM_RPM: "1000000",
    MCPGATEWAY_CATALOG_ENABLED: "false",
    MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK: "false",
    OTEL_ENABLE_OBSERVABILITY: "false",
    CPEX_CONTROL_TELEMETRY_ENABLED: "false",
  });
  const claims = { iss: "mcpgateway", aud: "mcpgateway-api", sub: "admin@example.com", jti: randomUUID() };
  const token = await new SignJWT({ ...claims, is_admin: true, teams: null })
    .setProtectedHeader({ alg: "HS256" })
    .setExpirationTime("1h")
    .sign(Buffer.from(key));
  const registered = await fetch(`${origin}/gateways`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ name: "bench", url: upstream, transport: "STREAMABLEHTTP" }),
  });
  if (!registered.ok) throw new Error(`ContextForge refused the upstream: ${await registered.text()}`);
  // It reuses an upstream session only for calls that name a session of their own.
  return proven({ url: `${origin}/mcp/`, token, version: "2025-11-25", session: randomUUID() }, "bench-small");
}

/** Fails unless the peer answers a call correctly: against one that answers none, any target would be met. */
async function proven(endpoint: Endpoint, tool: string): Promise<Endpoint> {
  const connection = new Connection(endpoint);
  const reply = await connection.call(tool);
  connection.close();
  if (!isCorrect(reply)) throw new Error(`${endpoint.url} answered wrongly: ${reply}`);
  return endpoint;
}

/**
 * Runs a peer's Python in an empty directory, and returns its origin once it answers. It inherits no variables, and
 * is given that directory for its CA certificates: ctrlrun would otherwise parse a whole bundle on every call.
 */
async function serve(name: string, port: string, args: string[], vars: Record<string, string>): Promise<string> {
  const cwd = freshDirectory();
  const env = { HOME: cwd, SSL_CERT_DIR: cwd, ...vars };
  const log = join(cwd, "errors.log");
  const child = spawn(install(name), args, { cwd, env, stdio: ["ignore", "ignore", openSync(log, "w")] });
  running.push(child);
  const origin = `http://127.0.0.1:${port}`;
  const deadline = Date.now() + START_SECONDS * 1000;
  while (!(await fetch(origin, { redirect: "manual" }).catch(() => undefined))) {
    const gaveUp = child.exitCode !== null || Date.now() > deadline;
    if (gaveUp) throw new Error(`${name} did not start:\n${readFileSync(log)}`);
    await sleep(250);
  }
  return origin;
}

/** Returns the peer's Python. The copy of its requirements is made last, and marks a finished install. */
function install(name: string): string {
  const [home, wanted] = [join(CACHE, name), join(FILES, `${name}.txt`)];
  const [python, installed] = [join(home, "bin", "python"), join(home, "requirements.txt")];
  if (existsSync(installed) && readFileSync(installed).equals(readFileSync(wanted))) return python;
  console.error(`Installing ${name} in ${home}; it needs Python 3.11 to 3.13`);
  execFileSync("python3", ["-m", "venv", "--clear", home]);
  execFileSync(python, [
    "-m",
    "pip",
    "install",
    "--quiet",
    "--disable-pip-version-check",
    "--no-compile",
    "-r",
    wanted,
  ]);
  copyFileSync(wanted, installed);
  return python;
}

function stopPeers(): void {
  for (const child of running.splice(0)) child.kill("SIGKILL");
}

async function freePort(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return String(port);
}

function secret(): string {
  return randomBytes(32).toString("base64url");
}
