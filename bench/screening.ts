// Screening alone, in Wasm, against parsing and writing the same JSON with serde_json.

import { execFileSync } from "node:child_process";
import { ROOT } from "../scripts/runtime.ts";

export async function screening(): Promise<void> {
  const run = (command: string, ...parameters: string[]) =>
    execFileSync(command, parameters, { cwd: ROOT, stdio: "inherit" });
  const target = "wasm32-unknown-unknown";
  run(
    "cargo",
    "build",
    "--quiet",
    "--locked",
    "--release",
    "--package",
    "sluice-screen",
    "--example",
    "speed",
    "--target",
    target,
  );
  console.log("\n## Screening in Wasm\n");
  run(process.execPath, "crates/screen/examples/speed.ts", `target/${target}/release/examples/speed.wasm`);
}
