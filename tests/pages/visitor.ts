// A person at the pages: in Chromium, or as plain requests where a test needs to bend what a browser would send.

import assert from "node:assert/strict";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import type { Gateway as Running } from "../support/gateway.ts";

export const SIGN_IN = "/console/sign-in";
export const SESSION_COOKIE = "__Host-sluice-session";

/** Opens `url` in a fresh profile, and signs in when it asks. */
export async function openAs(browser: Browser, token: string, url: string, options?: BrowserContextOptions) {
  const page = await browser.newPage(options);
  await page.goto(url);
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
  return page;
}

/** Presses a button, and waits for the page that it leads to. */
export async function press(page: Page, name: string): Promise<void> {
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name, exact: true }).click()]);
}

export function textOn(page: Page): Promise<string> {
  return page.locator("main").innerText();
}

export async function assertFitsWidth(page: Page): Promise<void> {
  const overflow = await page.evaluate("document.documentElement.scrollWidth - innerWidth");
  assert.ok(Number(overflow) <= 0, `${page.url()} is ${overflow}px too wide`);
}

export interface PageReply {
  status: number;
  headers: Headers;
  text: string;
}

/** Keeps cookies and follows no redirect. */
type Gateway = Pick<Running, "url" | "vars">;

export class Visitor {
  readonly cookies = new Map<string, string>();
  readonly #gateway: Gateway;
  readonly #headers: Record<string, string>;

  constructor(gateway: Gateway, headers: Record<string, string> = {}) {
    this.#gateway = gateway;
    this.#headers = headers;
  }

  static async signedIn(gateway: Gateway, token = gateway.vars.ADMIN_TOKEN ?? ""): Promise<Visitor> {
    const visitor = new Visitor(gateway);
    assert.equal((await visitor.signIn(token)).status, 303);
    return visitor;
  }

  async signIn(token: string, fields: Record<string, string> = {}): Promise<PageReply> {
    return this.post(SIGN_IN, { csrf: await this.formToken(SIGN_IN), token, ...fields });
  }

  get(path: string, headers: Record<string, string> = {}): Promise<PageReply> {
    return this.#send(path, {}, headers);
  }

  /** Sends the gateway's own origin, unless `headers` is given. */
  post(path: string, fields: Record<string, string>, headers?: Record<string, string>): Promise<PageReply> {
    const init = { method: "POST", body: new URLSearchParams(fields) };
    return this.#send(path, init, headers ?? { origin: this.#gateway.url });
  }

  async formToken(path = "/console"): Promise<string> {
    const token = (await this.get(path)).text.match(/name="csrf" value="([^"]+)"/)?.[1];
    assert.ok(token, `${path} has no form`);
    return token;
  }

  async #send(path: string, init: RequestInit, extra: Record<string, string>): Promise<PageReply> {
    const cookie = [...this.cookies].map((pair) => pair.join("=")).join("; ");
    const headers = { cookie, ...this.#headers, ...extra };
    const response = await fetch(new URL(path, this.#gateway.url), { ...init, headers, redirect: "manual" });
    for (const line of response.headers.getSetCookie()) {
      const [name = "", value = ""] = line.split(/[=;]/);
      this.cookies.set(name, value);
    }
    return { status: response.status, headers: response.headers, text: await response.text() };
  }
}
