// Running a gateway from the command: keys, operators, approvals and the pre-launch checks.

import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Shell } from "../support/command.ts";
import { startGateway } from "../support/gateway.ts";
import { type Json, listen, sendJson, until } from "../support/http.ts";
import { assertRefused } from "../support/results.ts";
import { startUpstream, textResult } from "../support/upstream.ts";

const HOSTILE = "\u001b]0;owned\u0007\u009b2J\r\u202egnp.exe";
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what must not be printed
const DRIVES_A_TERMINAL = /[\u001b\u0007\u009b\r\u202e]/;

const upstream = await startUpstream({
  tools: { look: { description: HOSTILE, run: () => textResult(HOSTILE) }, pay: {} },
});
const gateway = await startGateway({
  policy: `[upstreams.bank]
url = "${upstream.url}"

[tools.look]
upstream = "bank"
effect = "read"
screen = { untrusted = false }

[tools.pay]
upstream = "bank"
effect = "write"
scope = "pay"
tier = "approve"
`,
});
const shell = new Shell(gateway);

test("a key is minted, changed, rotated and revoked by its name", async () => {
  const settings = ["--scope", "pay,pii", "--tenant", "acme", "--attr", "limit:=5", "--expires", "30d"];
  const key = await shell.json(["keys", "create", "teller", ...settings]);
  assert.deepEqual([key.scopes, key.tenant, key.attrs], [["pay", "pii"], "acme", { limit: 5 }]);
  assert.equal(Math.round((Date.parse(key.expires_at) - Date.now()) / 86_400_000), 30);
  const env = { SLUICE_TOKEN: key.token };
  assert.match((await shell.run(["call"], { env })).stdout, /^pay +write/m);

  const changed = await shell.json(["keys", "update", "teller", "--scope", "", "--expires", "never"]);
  assert.deepEqual([changed.scopes, changed.tenant, changed.expires_at], [[], "acme", null]);
  assert.match((await shell.run(["call", "pay"], { env, exits: 1 })).stdout, /^scope_missing/);

  const rotated = { SLUICE_TOKEN: (await shell.json(["keys", "rotate", "teller"])).token };
  await shell.run(["call", "look"], { env, exits: 4 });
  await shell.run(["call", "look"], { env: rotated });
  await shell.run(["keys", "revoke", "teller"]);
  await shell.run(["call", "look"], { env: rotated, exits: 4 });
  assert.match((await shell.run(["keys", "list", "--all"])).stdout, /teller +revoked +acme/);
});

test("a name that fits two keys, or none, changes neither", async () => {
  await Promise.all([gateway.mintKey({ name: "twin" }), gateway.mintKey({ name: "twin" })]);
  assert.match((await shell.run(["keys", "revoke", "twin"], { exits: 2 })).said, /give one id/);
  const { errors } = await shell.json(["keys", "revoke", "twinn"], { exits: 1 });
  assert.match(errors[0].message, /did you mean `twin`/);
  await shell.run(["proposals", "deny", "../keys/x"], { exits: 2 });
});

test("an approver lets a waiting call go on, and can do no more than that", async () => {
  const { token } = await shell.json(["operators", "create", "Sample Approver", "--role", "approver"]);
  const env = { SLUICE_ADMIN_TOKEN: token };
  const call = shell.run(["call", "pay", "cents:=5", "--scope", "pay", "--confirm"]);
  const { id } = await until("a proposal", async () => (await shell.json(["proposals", "list"], { env }))[0]);
  assert.equal(upstream.calls("pay").length, 0);
  const { stdout } = await shell.run(["proposals", "approve", `${gateway.url}/approve/${id}`], { env });
  assert.match(stdout, /"cents": 5.*Approved/s);
  await call;
  assert.equal(upstream.calls("pay").length, 1);

  await shell.run(["keys", "create", "mine"], { env, exits: 4 });
  await shell.run(["operators", "revoke", "Sample Approver"]);
  await shell.run(["proposals", "list"], { env, exits: 4 });
  assert.ok((await shell.json(["operators", "list"]))[0].revoked_at);
});

test("what an agent or an upstream wrote is shown, and cannot drive the terminal", async () => {
  const agent = await gateway.mintKey({ scopes: ["pay"] });
  const proposal = await agent.propose("pay", { memo: HOSTILE });
  const show = ["proposals", "show", proposal.proposal_id];
  for (const args of [show, ["call"], ["call", "look"]]) {
    for (const format of [[], ["--json"]]) {
      const { said } = await shell.run([...args, ...format], { env: { CLICOLOR_FORCE: format.length ? "1" : "" } });
      assert.match(said, /owned/);
      assert.doesNotMatch(said, DRIVES_A_TERMINAL);
    }
  }
  assert.equal((await shell.json(show)).arguments.memo, HOSTILE);
  await shell.run(["proposals", "deny", proposal.proposal_id, "--reason", "No."]);
  assertRefused(await agent.confirm(proposal), "approval_denied");
});

test("a closed pipe ends the command quietly, with the exit code that it would have had", async () => {
  const commands: [string[], number][] = [
    [["keys", "list"], 0],
    [["completions", "bash"], 0],
    [["audit", "follow"], 0],
    [["call", "pay"], 1],
  ];
  for (const [args, expected] of commands) {
    const child = shell.start(args);
    child.stdout.destroy();
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);
    assert.deepEqual([stderr, code], ["", expected], args.join(" "));
  }
});

test("on this machine the development secrets are picked up, whichever example is running", async () => {
  const local = new Shell(gateway);
  const env = { SLUICE_ADMIN_TOKEN: undefined, SLUICE_URL: `${gateway.url}/mcp` };
  assert.match((await local.run(["keys", "list"], { env, exits: 4 })).said, /set SLUICE_ADMIN_TOKEN/);
  local.write(".dev.vars", `\ufeffADMIN_TOKEN="${gateway.vars.ADMIN_TOKEN}"\r\n`);
  await local.run(["keys", "list"], { env });
  local.write(".dev.vars", "ADMIN_TOKEN=of-another-gateway\n");
  const file = local.write(".state/dev/desk/gateway/.dev.vars", `ADMIN_TOKEN=${gateway.vars.ADMIN_TOKEN}\n`);
  await local.run(["keys", "list"], { env });
  await new Shell(gateway).run(["keys", "list", "--vars", file], { env });
});

test("no token crosses plain http or follows a redirect, and what is not a gateway is named as such", async () => {
  const seen: Json[] = [];
  const stranger = await listen(({ url, headers, socket }, response) => {
    seen.push(headers.authorization);
    if (url?.includes("operators")) return socket.destroy();
    if (url?.includes("keys")) return response.writeHead(307, { location: `${gateway.url}${url}` }).end();
    sendJson(response, 200, {});
  });
  // The same listener, under an address that is not loopback's.
  const remote = { SLUICE_URL: stranger.url.replace("127.0.0.1", "0.0.0.0") };
  assert.match((await shell.run(["keys", "list"], { env: remote, exits: 2 })).said, /must use https/);
  const { checks } = await shell.json(["doctor"], { env: remote, exits: 1 });
  const failed = checks.filter((check: Json) => check.status === "fail").map((check: Json) => check.name);
  assert.deepEqual(failed, ["transport", "mcp", "admin_api"]);
  assert.deepEqual(seen.filter(Boolean), []);

  const env = { SLUICE_URL: stranger.url };
  assert.match((await shell.run(["keys", "list"], { env, exits: 3 })).said, /redirect/);
  assert.match((await shell.run(["operators", "list"], { env, exits: 3 })).said, /no answer from/);
  assert.match((await shell.run(["policy", "history"], { env, exits: 3 })).said, /not Sluice's/);
});

test("doctor passes a sound gateway, and stops a launch when an upstream is down or a secret is missing", async () => {
  assert.match((await shell.run(["doctor"])).stdout, /^ok +healthz.*Ready to launch/s);
  await shell.run(["doctor", "--strict"], { exits: 1 });
  upstream.script.intercept = ({ response }) => response.writeHead(503).end();
  assert.match((await shell.run(["doctor"], { exits: 1 })).stdout, /^fail .*bank/m);
  await gateway.restart({ SIGNING_SECRET: undefined });
  assert.match((await shell.run(["doctor"], { exits: 1 })).stdout, /^fail +healthz .*SIGNING_SECRET/m);
});
