// `make serve`: the built gateway alone, in the foreground, with its log on standard output.

import { parseArgs, parseEnv } from "node:util";
import { launch } from "./runtime.ts";
import { parsePort, scheduleCron } from "./ship/local.ts";
import { readText, type Vars } from "./ship/secrets.ts";

const { values } = parseArgs({
  options: {
    port: { type: "string", default: "8787" },
    state: { type: "string", default: ".state/serve" },
    vars: { type: "string" },
  },
});

try {
  const { url, miniflare } = await launch({
    port: parsePort(values.port),
    state: values.state,
    vars: values.vars ? (parseEnv(readText(values.vars)) as Vars) : {},
    log: (line) => process.stdout.write(`${line}\n`),
  });
  scheduleCron(await miniflare.ready);
  console.error(`Sluice is listening on ${url}`);
} catch (error) {
  console.error(`Sluice could not start: ${(error as Error).message}`);
  process.exit(1);
}
