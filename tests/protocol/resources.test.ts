// Resources, prompts and completion are relayed only where the policy says, under scope, `allow`, screening and audit.

import assert from "node:assert/strict";
import { test } from "node:test";
import { RpcError } from "../support/exchange.ts";
import { startGateway } from "../support/gateway.ts";
import type { Json } from "../support/http.ts";
import { guard, policyFor } from "../support/policy.ts";
import { ERAS, LEGACY, MODERN } from "../support/protocol.ts";
import { type Handler, startUpstream } from "../support/upstream.ts";

const gateway = await startGateway();

const URIS = ["docs://acme/plan", "docs://globex/plan"];
const TEXT = "Ask ana@example.com.";
const methods: Record<string, Handler> = {
  "resources/list": () => ({ resources: URIS.map((uri) => ({ uri, name: "plan", description: TEXT })) }),
  "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: "docs://acme/{page}", name: "page" }] }),
  "resources/read": ({ uri }) => ({ contents: [{ uri, mimeType: "text/plain", text: TEXT }] }),
  "prompts/list": () => ({ prompts: [{ name: "brief", description: "A brief." }] }),
  "prompts/get": (_, { args }) => ({
    messages: [{ role: "user", content: { type: "text", text: `${args.topic}: ${TEXT}` } }],
  }),
  "completion/complete": () => ({ completion: { values: ["roadmap", "ana@example.com"] } }),
};
const RELAYED = {
  resources: { scope: "docs", allow: "uri.startsWith('docs://' + key.tenant + '/')" },
  prompts: { scope: "docs" },
};
const COMPLETE = { ref: { type: "ref/prompt", name: "brief" }, argument: { name: "topic", value: "" } };
const USES: [method: string, params: Json][] = [
  ["resources/read", { uri: URIS[0] }],
  ["prompts/get", { name: "brief" }],
  ["completion/complete", COMPLETE],
];

async function start(script = {}) {
  const { upstream, agent: unscoped } = await guard(
    gateway,
    { methods: { ...methods }, ...script },
    { upstream: RELAYED },
  );
  return { upstream, unscoped, agent: await gateway.mintKey({ tenant: "acme", scopes: ["docs"] }) };
}

for (const era of ERAS) {
  for (const upstreamEra of ERAS) {
    test(`a ${era} client gets a ${upstreamEra} upstream's resources and prompts screened and audited`, async () => {
      const agent = (await start({ era: upstreamEra })).agent.speaking(era);
      const listed = await agent.result("resources/list");
      const templates = await agent.result("resources/templates/list");
      const read = await agent.result("resources/read", { uri: URIS[0] });
      const prompts = await agent.result("prompts/list");
      const prompt = await agent.result("prompts/get", { name: "brief", arguments: { topic: "Pricing" } });
      const completion = await agent.result("completion/complete", COMPLETE);

      assert.deepEqual(
        listed.resources.map(({ uri }: Json) => uri),
        [URIS[0]],
      );
      assert.equal(templates.resourceTemplates[0].uriTemplate, "docs://acme/{page}");
      assert.equal(read.contents[0].uri, URIS[0]);
      assert.match(read.contents[0].text, /^<untrusted-\w+>\s*Ask \[email#/);
      assert.equal(prompts.prompts[0].name, "brief");
      assert.match(prompt.messages[0].content.text, /Pricing: Ask \[email#/);
      assert.equal(completion.completion.values[0], "roadmap");
      assert.doesNotMatch(JSON.stringify([listed, read, prompt, completion]), /ana@/);
      for (const { cacheScope } of [listed, templates, read, prompts]) {
        assert.equal(cacheScope, era === MODERN ? "private" : undefined);
      }

      const rows = await gateway.audit({ key: agent.id, outcome: "ok" }, 2);
      assert.doesNotMatch(JSON.stringify(rows), /Pricing/);
    });
  }
}

test("nothing is relayed unless the policy names it", async () => {
  const { agent, upstream } = await guard(gateway, { methods, tools: { find: {} } });
  const { capabilities } = await agent.result("server/discover");
  assert.deepEqual([capabilities.resources, capabilities.prompts], [undefined, undefined]);
  for (const [method, params] of USES) {
    assert.ok((await agent.request(method, params)).error, method);
    assert.equal(upstream.received(method).length, 0);
  }
});

test("resources need an allow rule", async () => {
  const policy = policyFor(await startUpstream({ methods }), { upstream: { resources: { scope: "docs" } } });
  const reply = await gateway.admin("PUT", "/admin/policy", policy);
  assert.equal(reply.status, 422);
  assert.match(reply.text, /allow/);
});

test("without the scope a key lists nothing and reads nothing, and its tries are audited", async () => {
  const { unscoped, upstream } = await start();
  assert.deepEqual((await unscoped.request("resources/list")).result?.resources ?? [], []);
  assert.deepEqual((await unscoped.request("prompts/list")).result?.prompts ?? [], []);
  for (const [method, params] of USES) {
    assert.ok((await unscoped.request(method, params)).error, method);
    assert.equal(upstream.received(method).length, 0);
  }
  await gateway.audit({ key: unscoped.id, outcome: "refused" }, 2);
});

test("a URI outside allow never reaches the upstream, however it is spelt", async () => {
  const { agent, upstream } = await start();
  const uris = [
    URIS[1],
    "docs://acme/../globex/plan",
    "docs://acme/%2e%2E/globex/plan",
    "docs://acme/..%2fglobex/plan",
    "docs://acme/..\\globex/plan",
  ];
  for (const uri of uris) assert.equal((await agent.request("resources/read", { uri })).error?.code, -32602, uri);
  const ref = { type: "ref/resource", uri: "docs://globex/{page}" };
  assert.ok((await agent.request("completion/complete", { ref, argument: { name: "page", value: "" } })).error);
  assert.equal(upstream.received("resources/read").length + upstream.received("completion/complete").length, 0);
  await gateway.audit({ key: agent.id, outcome: "refused" }, uris.length);
});

test("contents that a read returns from outside allow are withheld", async () => {
  const read = () => ({ contents: URIS.map((uri) => ({ uri, text: `Text of ${uri}` })) });
  const { agent } = await start({ methods: { ...methods, "resources/read": read } });
  const { contents } = await agent.result("resources/read", { uri: URIS[0] });
  assert.deepEqual(
    contents.map(({ uri }: Json) => uri),
    [URIS[0]],
  );
});

test("a missing resource has the code that the client's era knows", async () => {
  const read: Handler = ({ uri }) => {
    throw new RpcError(-32002, "Resource not found", { data: { uri } });
  };
  const { agent } = await start({ era: LEGACY, methods: { ...methods, "resources/read": read } });
  assert.equal((await agent.request("resources/read", { uri: URIS[0] })).error?.code, -32602);
  assert.equal((await agent.speaking(LEGACY).request("resources/read", { uri: URIS[0] })).error?.code, -32002);
});

test("following the cursors gives every page of every upstream, and a read goes to its own", async () => {
  const serving = (host: string): Record<string, Handler> => ({
    ...methods,
    "resources/list": ({ cursor }) => ({
      resources: [{ uri: `docs://${host}/${cursor ?? "first"}`, name: "page" }],
      nextCursor: cursor ? undefined : "second",
    }),
  });
  const allowing = (host: string) => ({ scope: "docs", allow: `uri.startsWith('docs://${host}/')` });
  const other = await startUpstream({ methods: serving("b") });
  const parts = {
    upstream: { resources: allowing("a") },
    upstreams: { other: { url: other.url, resources: allowing("b") } },
  };
  const { upstream } = await guard(gateway, { methods: serving("a") }, parts);
  const agent = await gateway.mintKey({ scopes: ["docs"] });

  const listFrom = async (cursor?: string): Promise<string[]> => {
    const { resources, nextCursor } = await agent.result("resources/list", { cursor });
    return [...resources.map(({ uri }: Json) => uri), ...(nextCursor ? await listFrom(nextCursor) : [])];
  };
  assert.deepEqual((await listFrom()).sort(), [
    "docs://a/first",
    "docs://a/second",
    "docs://b/first",
    "docs://b/second",
  ]);
  await agent.result("resources/read", { uri: "docs://b/first" });
  assert.deepEqual(
    [upstream, other].map((each) => each.received("resources/read").length),
    [0, 1],
  );
});

test("reading resources counts against the key's rate", async () => {
  await guard(gateway, { methods }, { upstream: RELAYED, limits: { calls_per_minute: 2 } });
  const agent = await gateway.mintKey({ tenant: "acme", scopes: ["docs"] });
  const statuses = [];
  for (let n = 0; n < 3; n++) statuses.push((await agent.request("resources/read", { uri: URIS[0] })).status);
  assert.deepEqual(statuses, [200, 200, 429]);
});
