// A user's folder outside the checkout, with the files that `npm pack` would ship installed in it.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { ROOT } from "../../scripts/runtime.ts";

export const MANIFEST = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

const home = realpathSync(mkdtempSync(join(tmpdir(), "sluice-user-")));
const installed = join(home, "node_modules", MANIFEST.name);
after(() => rmSync(home, { recursive: true }));

// With the Worker that is in build/: npm's own scripts would make a release build.
execFileSync(process.execPath, [join(ROOT, "scripts/ship/assemble.ts")]);
const packing = execFileSync("npm", ["pack", "--dry-run", "--json", "--ignore-scripts", "--silent"], { cwd: ROOT });
export const SHIPPED: string[] = JSON.parse(`${packing}`)[0].files.map(({ path }: { path: string }) => path);
for (const path of SHIPPED) cpSync(join(ROOT, path), join(installed, path));
for (const name of Object.keys(MANIFEST.dependencies)) {
  symlinkSync(join(ROOT, "node_modules", name), join(home, "node_modules", name));
}

const BINS = {
  "sluice-gateway": join(installed, MANIFEST.bin["sluice-gateway"]),
  wrangler: join(home, "node_modules/wrangler/bin/wrangler.js"),
};

/** None of the developer's own variables or sign-ins, so that no test can reach a real account. */
const ISOLATED = {
  PATH: process.env.PATH,
  HOME: home,
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};

export class Folder {
  readonly directory = mkdtempSync(join(home, "my gateway "));
  readonly #env: NodeJS.ProcessEnv;

  constructor(env: NodeJS.ProcessEnv = {}) {
    this.#env = { ...ISOLATED, ...env };
  }

  start(bin: keyof typeof BINS, args: string[]): ChildProcessWithoutNullStreams {
    return spawn(process.execPath, [BINS[bin], ...args], { cwd: this.directory, env: this.#env });
  }

  /** Runs a command to its end, asserts its exit code, and returns both of its streams. */
  async run(bin: keyof typeof BINS, args: string[], exits = 0): Promise<string> {
    const child = this.start(bin, args);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    assert.equal(code, exits, `${bin} ${args.join(" ")}\n${stdout}${stderr}`);
    return stdout + stderr;
  }

  read(name: string): string {
    return readFileSync(join(this.directory, name), "utf8");
  }

  write(name: string, content: string): void {
    writeFileSync(join(this.directory, name), content);
  }
}
