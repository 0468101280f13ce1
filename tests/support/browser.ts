// The machine's Chromium, for the pages that people use.

import { execSync } from "node:child_process";
import { after } from "node:test";
import { type Browser, chromium } from "playwright-core";

/** Starts a headless browser that closes when the enclosing test or file ends. CHROMIUM names its executable. */
export async function startBrowser(): Promise<Browser> {
  const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";
  const executablePath = process.env.CHROMIUM ?? execSync(find, { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  after(() => browser.close());
  return browser;
}
