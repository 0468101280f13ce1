// Policies for a scripted upstream, where the test is about something other than the policy's text.

import { stringify } from "smol-toml";
import type { Agent } from "./agent.ts";
import type { Gateway } from "./gateway.ts";
import type { Json } from "./http.ts";
import { type Script, startUpstream, type Upstream } from "./upstream.ts";

export interface PolicyParts {
  /** Settings of the upstream, which is named `up`. */
  upstream?: Json;
  /** Settings by tool, over `effect = "read"`. Default: each of the script's tools. */
  tools?: Record<string, Json>;
  /** Any other top-level key. */
  [key: string]: Json;
}

/** The TOML of a policy for one upstream. */
export function policyFor({ url, script }: Upstream, { upstream, tools, ...rest }: PolicyParts = {}): string {
  const named = tools ? Object.entries(tools) : Object.keys(script.tools ?? {}).map((name) => [name, {}]);
  return stringify({
    ...rest,
    upstreams: { up: { url, ...upstream }, ...rest.upstreams },
    tools: Object.fromEntries(named.map(([name, tool]) => [name, { upstream: "up", effect: "read", ...tool }])),
  });
}

/** Starts an upstream, replaces the gateway's policy with one for it, and mints a key. */
export async function guard(
  gateway: Gateway,
  script: Script,
  parts?: PolicyParts,
): Promise<{ upstream: Upstream; agent: Agent }> {
  const upstream = await startUpstream(script);
  await gateway.pushPolicy(policyFor(upstream, parts), { repin: true });
  return { upstream, agent: await gateway.mintKey({ tenant: "acme" }) };
}
