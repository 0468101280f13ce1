// Calls through Sluice against the same calls through the floor.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { calling, isCorrect, type Work } from "./load.ts";
import { policy } from "./policy.ts";
import { atLeast, atMost, compare, ms, rate, row, table } from "./report.ts";
import { floor, Sluice } from "./subjects.ts";

const proposeAndConfirm: Work = async (connection) => {
  const proposed = await connection.call("confirmed_write", { id: "it_1", note: randomUUID() });
  const proposal_id = /prp_[0-9a-f]+/.exec(proposed.toString())?.[0];
  return isCorrect(await connection.call("confirm_change", { proposal_id }));
};

const writing = (tool: string, characters = 0): Work => {
  const padding = "sample text ".repeat(characters / 12);
  return async (connection) => isCorrect(await connection.call(tool, { id: "it_1", note: randomUUID() + padding }));
};

/** A reply from Sluice is correct only if it was masked. */
const MASKED = "[phone:";

export async function calls(upstream: string): Promise<void> {
  const [bare, sluice] = [await floor(upstream).start(), await new Sluice(upstream).start()];
  await sluice.admin("PUT", "/admin/policy", policy(upstream));
  const [plain, guarded] = [bare.endpoint(), sluice.endpoint((await sluice.mint()).token)];
  const small = calling("small");

  table("Calls", "case", "Sluice", "compared with", "ratio", "target");
  for (const [title, tool, expected, target] of [
    ["Small read, 32 connections", "small", undefined, 0.7],
    ["20 KB page of 50 contacts, masked, 32 connections", "page", MASKED, 0.4],
  ] as const) {
    const [ours, theirs] = await compare(
      [
        [guarded, calling(tool, expected)],
        [plain, calling(tool)],
      ],
      32,
    );
    row(title, rate(ours), `floor ${rate(theirs)}`, ...atLeast(ours.perSecond / theirs.perSecond, target));
  }
  const [read, least, write] = await compare(
    [
      [guarded, small],
      [plain, small],
      [guarded, proposeAndConfirm],
    ],
    1,
  );
  row(
    "Small read, one connection, median",
    ms(read.medianMs),
    `floor ${ms(least.medianMs)}`,
    ...atMost(read.medianMs / least.medianMs, 1.5),
  );
  row(
    "Propose and confirm, with inspect, median",
    ms(write.medianMs),
    `small read ${ms(read.medianMs)}`,
    ...atMost(write.medianMs / read.medianMs, 6),
  );
  await Promise.all([bare.stop(), sluice.stop()]);
}

export async function features(upstream: string): Promise<void> {
  const [bare, sluice] = [await floor(upstream).start(), await new Sluice(upstream).start()];
  const issuer = await startIssuer();
  await sluice.admin("PUT", "/admin/policy", policy(upstream, { extra: issuer.policy }));
  const [plain, guarded] = [bare.endpoint(), sluice.endpoint((await sluice.mint()).token)];

  table("Features, one connection, median", "case", "Sluice", "floor", "ratio");
  const cases: [string, Work, Work, string?][] = [
    ["Small read with a JWT", calling("small"), calling("small"), issuer.token],
    ["Event stream with a progress message", calling("streamed"), calling("streamed")],
    ["REST, signed, small", calling("rest_small"), calling("get_item")],
    ["REST, signed, 50 contacts", calling("rest_page", MASKED), calling("page")],
    ["200,000 characters of prose", calling("document"), calling("document")],
    ["800 contacts as JSON in text", calling("records", MASKED), calling("records")],
    ["HTML, 1 KB", calling("mail"), calling("mail")],
    ["HTML, 150 KB", calling("newsletter"), calling("newsletter")],
    ["Write of tier auto", writing("direct_write"), writing("update_item")],
    ["Write of tier auto, 1 MB", writing("direct_write", 1e6), writing("update_item", 1e6)],
    ["Write of tier notify, with its webhook", writing("notified_write"), writing("update_item")],
  ];
  for (const [title, ours, theirs, token = guarded.token] of cases) {
    const [through, least] = await compare(
      [
        [{ ...guarded, token }, ours],
        [plain, theirs],
      ],
      1,
      { rounds: 3, seconds: 1 },
    );
    row(title, ms(through.medianMs), ms(least.medianMs), (through.medianMs / least.medianMs).toFixed(1));
  }
  await Promise.all([bare.stop(), sluice.stop()]);
}

/** An OAuth issuer that serves only its keys, a token from it, and the policy that trusts it. */
async function startIssuer(): Promise<{ token: string; policy: string }> {
  const { publicKey, privateKey } = await generateKeyPair("RS256");
  const jwks = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid: "bench" }] });
  const server = createServer((_, response) => response.end(jwks)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const iss = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const aud = "https://sluice.example.com/mcp";
  const claims = new SignJWT({ iss, aud, sub: "bench", scope: "bench", org: "acme" }).setExpirationTime("1h");
  return {
    token: await claims.setProtectedHeader({ alg: "RS256", kid: "bench" }).sign(privateKey),
    policy: `[oauth]\nissuer = "${iss}"\naudience = "${aud}"\njwks_url = "${iss}/jwks"\ntenant = "claims.org"`,
  };
}
