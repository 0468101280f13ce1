#!/usr/bin/env node
// `sluice-gateway`, the npm package's command, which `make deploy` runs too.

import { parseArgs } from "node:util";
import { deploy } from "./deploy.ts";
import { parsePort, startLocal } from "./local.ts";
import { CONFIG, prepareProject, readEnvironment } from "./project.ts";
import { DEVELOPMENT, freshSecrets, keepSecrets, OWN_SECRETS } from "./secrets.ts";

const USAGE = `Runs and deploys the Sluice gateway from the current folder.

  sluice-gateway init                      Write ${CONFIG}. The other two do so if there is none
  sluice-gateway dev [--port 8787]         Run on 127.0.0.1, with secrets in .dev.vars and data in .wrangler
      [--service PATH]...                  Also run the Worker of that configuration, for a service binding
  sluice-gateway deploy [--env staging]    Create what is missing, migrate and deploy. Default: production`;

const DEFAULT_PORT = "8787";

const [command, ...args] = process.argv.slice(2);
try {
  if (process.argv.includes("--help") || process.argv.includes("-h")) console.log(USAGE);
  else if (command === "init") init();
  else if (command === "dev") await dev();
  else if (command === "deploy") await deployEnvironment();
  else throw new Error(`${command ? `There is no command "${command}"` : "Name a command"}.\n\n${USAGE}`);
} catch (error) {
  console.error(`sluice-gateway: ${(error as Error).message}`);
  process.exit(1);
}

function init(): void {
  parseArgs({ args });
  prepareProject();
  console.log("Next: `npx sluice-gateway dev` or `npx sluice-gateway deploy`.");
}

async function dev(): Promise<void> {
  const { values } = parseArgs({
    args,
    options: {
      port: { type: "string", default: DEFAULT_PORT },
      service: { type: "string", multiple: true, default: [] },
    },
  });
  const port = parsePort(values.port);
  prepareProject();
  keepSecrets(".dev.vars", freshSecrets(OWN_SECRETS, DEVELOPMENT));
  const url = await startLocal({ port, config: CONFIG, services: values.service, state: ".wrangler/state" });
  const setting = values.port === DEFAULT_PORT ? "" : `  export SLUICE_URL=${url}\n`;
  console.log(`
Sluice is running.

  MCP URL  ${url}/mcp
  Console  ${url}/console (sign in with ADMIN_TOKEN from .dev.vars)

To guard a server, from another terminal in this folder:

${setting}  sluice policy init YOUR_SERVER_URL
  sluice policy push
  sluice keys create my-agent

Ctrl-C stops it.
`);
}

async function deployEnvironment(): Promise<void> {
  const { values } = parseArgs({ args, options: { env: { type: "string", default: "production" } } });
  prepareProject();
  await deploy(readEnvironment(values.env));
}
