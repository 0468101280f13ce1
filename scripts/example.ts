// An example is a back end, a policy, and a dev.json that says how to run the two together.

import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import type { V4WorkerOptions } from "miniflare";
import { configuredWorker, ROOT, type Vars } from "./runtime.ts";

export interface Example {
  /** The service binding by which the gateway reaches the back end: the name in upper case. */
  binding: string;
  /** The back end's wrangler.toml. */
  config: string;
  /** The back end's entry module. */
  main: string;
  /** The text of policy.toml. */
  policy: string;
  /** Plain variables of the gateway. */
  vars: Vars;
  /** Names of the secrets to generate, which the gateway and the back end share. */
  secrets: string[];
  /** The body of POST /admin/keys for a first key. */
  key: Record<string, unknown>;
}

export function readExample(name: string): Example {
  const examples = join(ROOT, "examples");
  const names = readdirSync(examples).filter((entry) => existsSync(join(examples, entry, "dev.json")));
  if (!names.includes(name)) throw new Error(`There is no example "${name}". Choose from: ${names.join(", ")}.`);
  const file = (path: string) => join(examples, name, path);
  return {
    binding: name.toUpperCase(),
    config: file("wrangler.toml"),
    main: file("src/index.ts"),
    policy: readFileSync(file("policy.toml"), "utf8"),
    vars: {},
    secrets: [],
    ...JSON.parse(readFileSync(file("dev.json"), "utf8")),
  };
}

/** A fresh value for each name. One that names a webhook gets the form that Standard Webhooks asks for. */
export function randomSecrets(names: string[]): Vars {
  const random = (name: string) =>
    name.includes("WEBHOOK") ? `whsec_${randomBytes(32).toString("base64")}` : randomBytes(32).toString("hex");
  return Object.fromEntries(names.map((name) => [name, random(name)]));
}

/** Of all the gateway's variables, the secrets that the example's back end may see. */
export function sharedSecrets(example: Example, vars: Vars): Vars {
  return Object.fromEntries(Object.entries(vars).filter(([name]) => example.secrets.includes(name)));
}

/** Bundles the back end for `launch`. */
export async function bundleBackend(example: Example, vars: Vars): Promise<V4WorkerOptions> {
  const { outputFiles } = await build({
    entryPoints: [example.main],
    bundle: true,
    write: false,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
  });
  const configured = configuredWorker(example.config);
  return {
    ...configured,
    bindings: { ...configured.bindings, ...sharedSecrets(example, vars) },
    modules: [{ type: "ESModule", path: "index.js", contents: outputFiles[0]?.text }],
  };
}
