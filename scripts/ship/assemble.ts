// Fills dist/ with the built parts of the npm package: its command, and whichever Worker is in build/.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { BUILD, ROOT } from "../runtime.ts";

// Node does not strip types under node_modules, so the command ships as JavaScript.
await build({
  entryPoints: [join(import.meta.dirname, "main.ts")],
  outfile: join(ROOT, "dist/bin/sluice-gateway.js"),
  bundle: true,
  packages: "external",
  platform: "node",
  target: "node22",
  format: "esm",
});
for (const name of ["index.js", "index_bg.wasm"]) cpSync(join(BUILD, name), join(ROOT, "dist/worker", name));
