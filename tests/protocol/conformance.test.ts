// The official conformance suite, against the fixture alone and then through Sluice with screening on.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { globSync, mkdtempDisposableSync, readFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { test } from "node:test";
import { ROOT } from "../../scripts/runtime.ts";
import type { Agent } from "../support/agent.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, listen } from "../support/http.ts";
import { policyFor } from "../support/policy.ts";
import { ERAS, type Era, LEGACY, MODERN } from "../support/protocol.ts";
import { startUpstream } from "../support/upstream.ts";
import { fixture } from "./conformance/fixture.ts";

const SUITE = join(ROOT, "node_modules/@modelcontextprotocol/conformance");
const SCORED = { [MODERN]: 37, [LEGACY]: 30 };

for (const era of ERAS) {
  test(`the fixture alone passes all ${SCORED[era]} scenarios of ${era}`, async () => {
    const upstream = await startUpstream(fixture(era));
    assert.deepEqual(await shortfalls(upstream.url, era), []);
  });

  test(`Sluice passes all ${SCORED[era]} scenarios of ${era}`, async () => {
    const upstream = await startUpstream(fixture(era));
    const gateway = await startGateway();
    const agent = await gateway.mintKey({ scopes: ["docs"] });
    const relay = await authenticatingRelay(agent);
    const policy = policyFor(upstream, {
      allowed_origins: [relay.url],
      limits: { calls_per_minute: 1000 },
      upstream: { resources: { scope: "docs", allow: "uri.startsWith('test://')" }, prompts: { scope: "docs" } },
    });
    await gateway.pushPolicy(policy);

    assert.deepEqual(await shortfalls(`${relay.url}/mcp`, era), []);

    // Several scenarios accept any text, a refusal included, so check that each tool really ran.
    const neverRan = Object.keys(upstream.script.tools ?? {}).filter((tool) => upstream.calls(tool).length === 0);
    assert.deepEqual(neverRan, []);
  });
}

/** The suite sends no credentials, so this adds the key's and changes nothing else. */
function authenticatingRelay({ url, token }: Agent) {
  return listen((request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const forwarded = httpRequest(url, { method: request.method, headers, agent: false }, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      pipeline(reply, response, () => {});
    });
    pipeline(request, forwarded, (error) => error && response.destroy());
  });
}

/** Runs the suite and returns each failure or warning of the scenarios that the revision requires of a server. */
async function shortfalls(url: string, era: Era): Promise<string[]> {
  const requirements = readFileSync(join(SUITE, "requirements", `${era}.yaml`), "utf8");
  const scenarios = /^server:\n((?: {2}- .*\n)+)/m.exec(requirements)?.[1]?.match(/\w[\w-]+/g) ?? [];
  assert.equal(scenarios.length, SCORED[era]);

  using output = mkdtempDisposableSync(join(tmpdir(), "sluice-conformance-"));
  const args = ["server", "--url", url, "--requirements", era, "--output-dir", output.path];
  await new Promise((resolve) => execFile(process.execPath, [join(SUITE, "dist/index.js"), ...args], resolve));

  return scenarios.flatMap((scenario) => {
    const [file] = globSync(join(output.path, `server-${scenario}-[0-9]*`, "checks.json"));
    if (!file) return `${scenario}: did not run`;
    return JSON.parse(readFileSync(file, "utf8"))
      .filter(({ status }: Json) => status === "FAILURE" || status === "WARNING")
      .map(({ status, id, errorMessage }: Json) => `${scenario}: ${status} ${id}: ${errorMessage}`);
  });
}
