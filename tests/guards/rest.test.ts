// REST services as tools: how arguments become a request, and how replies become results.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { text as readText } from "node:stream/consumers";
import { beforeEach, test } from "node:test";
import { startGateway } from "../support/gateway.ts";
import { listen, sendJson, tryJson } from "../support/http.ts";
import { rejectedPush } from "../support/operators.ts";
import { assertAbsent, carryOut, statusOf, tally, waitOf } from "../support/outcomes.ts";
import { assertOk, assertRefused, dataOf, refusalCode, textOf, unfenced } from "../support/results.ts";

interface Received {
  method?: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

const PET = { type: "object", required: ["name"], properties: { name: { type: "string" }, age: { type: "integer" } } };
const OPENAPI = {
  openapi: "3.0.3",
  info: { title: "Pets", version: "1" },
  components: { schemas: { Pet: PET } },
  paths: {
    "/shops/{shop}/pets": {
      parameters: [{ name: "shop", in: "path", required: true, schema: { type: "string" } }],
      get: {
        operationId: "listPets",
        summary: "Lists the pets of a shop.",
        parameters: [{ name: "limit", in: "query", schema: { type: "integer" } }],
      },
      post: {
        operationId: "addPet",
        requestBody: {
          required: true,
          content: { "application/json": { schema: { $ref: "#/components/schemas/Pet" } } },
        },
      },
      delete: { operationId: "removePets" },
    },
  },
};

let received: Received[] = [];
let respond: (response: ServerResponse) => unknown;
beforeEach(() => {
  received = [];
  respond = (response) => sendJson(response, 200, { ok: true });
});

const service = await listen(async (request, response) => {
  const { method, url = "", headers } = request;
  if (url.endsWith("/openapi.json")) return sendJson(response, 200, OPENAPI);
  received.push({ method, url, headers, body: await readText(request) });
  respond(response);
});

const written = (name: string, effect: string, method: string, settings = "") => `
  [tools.${name}]
  upstream = "api"
  effect = "${effect}"
  description = "Works on an item."
  method = "${method}"
  path = "/items/{id}/detail"
  schema = { type = "object", required = ["id"], properties = { id = { type = "string" }, note = {}, dry = {} } }
  ${settings}`;
const imported = (name: string, effect: string, operation: string, settings = "") => `
  [tools.${name}]
  upstream = "api"
  effect = "${effect}"
  operation = "${operation}"
  bind = { shop = "key.tenant" }
  ${settings}`;
const policy = (auth = "", more = "") => `
  [upstreams.api]
  kind = "rest"
  url = "${service.url}/v1"
  openapi = "${service.url}/openapi.json"
  ${auth}
  ${written("get_item", "read", "GET")}
  ${written("set_item", "write", "POST", 'query = ["dry"]')}
  ${imported("list_pets", "read", "listPets", 'page = { arg = "limit", items = "$.pets" }')}
  ${imported("add_pet", "write", "addPet")}
  ${more}`;

const vars = { API_SECRET: crypto.randomUUID() };
const gateway = await startGateway({ vars, policy: policy() });
const mint = () => gateway.mintKey({ tenant: "acme" });

test("a read's arguments go to the path and the query, and its reply is screened", async () => {
  respond = (response) => sendJson(response, 200, { id: "a", email: "ana@example.com" });
  const result = await (await mint()).call("get_item", { id: "a", note: "x&y=z #1" });
  const url = new URL(received[0]?.url ?? "", service.url);
  assert.equal(url.pathname, "/v1/items/a/detail");
  assert.deepEqual([...url.searchParams], [["note", "x&y=z #1"]]);
  assert.match(dataOf(result).email, /^\[email/);
  assert.deepEqual(JSON.parse(unfenced(textOf(result))), dataOf(result));
});

for (const id of ["../x", "..", ".", "", "a?x=1", "a#b", "a/b", "a\\b", "%2e%2e", "a b\r\nX-Added: 1"]) {
  test(`a path argument of ${JSON.stringify(id)} is one segment, or is refused`, async () => {
    const result = await (await mint()).call("get_item", { id });
    if (received.length === 0) return void assertRefused(result, "invalid_arguments");
    const segment = received[0]?.url.match(/^\/v1\/items\/([^/?#]+)\/detail$/)?.[1];
    assert.equal(segment && decodeURIComponent(segment), id, received[0]?.url);
  });
}

test("a write is proposed first, then sent with its body, its caller and an idempotency key", async () => {
  const agent = await mint();
  const proposal = await agent.propose("set_item", { id: "a", note: { n: 1 }, dry: false });
  assert.equal(received.length, 0);
  assertOk(await agent.confirm(proposal, { headers: { cookie: "session=1" } }));

  assert.partialDeepStrictEqual(received, [
    { method: "POST", url: "/v1/items/a/detail?dry=false", body: '{"note":{"n":1}}' },
  ]);
  const headers = received[0]?.headers ?? {};
  assert.equal(headers["sluice-key-id"], agent.id);
  assert.equal(headers["sluice-tenant"], "acme");
  assert.equal(headers["sluice-proposal-id"], proposal.proposal_id);
  for (const name of ["sluice-request-id", "idempotency-key", "traceparent"]) assert.ok(headers[name], name);
  for (const name of ["authorization", "cookie"]) assert.equal(headers[name], undefined);
});

test("JSON that is not an object is wrapped, and an empty reply is a success", async () => {
  const agent = await mint();
  respond = (response) => sendJson(response, 200, [1, 2]);
  assert.deepEqual(dataOf(await agent.call("get_item", { id: "a" })), { result: [1, 2] });
  respond = (response) => response.writeHead(204).end();
  assertOk(await carryOut(agent, "set_item", { id: "a" }));
});

test("the service's own 4xx is a tool error with its status and its screened body", async () => {
  const agent = await mint();
  respond = (response) => sendJson(response, 409, { error: "ana@example.com holds the lock" });
  const proposal = await agent.propose("set_item", { id: "a" });
  for (const result of [await agent.call("get_item", { id: "a" }), await agent.confirm(proposal)]) {
    assert.deepEqual(tally([result]), { error: 1 });
    assert.match(textOf(result), /409.*holds the lock/s);
    assertAbsent(result, "ana@example.com");
  }
  assert.equal(await statusOf(agent, proposal), "failed");
});

test("the service's 401 is a tool error, and its 429 comes with the wait", async () => {
  const agent = await mint();
  respond = (response) => sendJson(response, 401, { error: "bad credentials" });
  assert.equal((await agent.call("get_item", { id: "a" })).isError, true);
  respond = (response) => sendJson(response, 429, {}, { "retry-after": "9" });
  const limited = await agent.call("get_item", { id: "a" });
  assertRefused(limited, "upstream_rate_limited");
  assert.equal(waitOf(limited), 9);
});

test("a 5xx is not retried: a read is unavailable, and a write's outcome is unknown", async () => {
  const agent = await mint();
  respond = (response) => response.writeHead(502).end("<h1>Bad Gateway</h1>");
  assertRefused(await agent.call("get_item", { id: "a" }), "upstream_unavailable");
  assertRefused(await carryOut(agent, "set_item", { id: "a" }), "outcome_unknown");
  assert.equal(received.length, 2);
});

for (const status of [302, 307]) {
  test(`a ${status} is not followed`, async () => {
    const agent = await mint();
    respond = (response) => response.writeHead(status, { location: `${service.url}/elsewhere` }).end();
    assert.equal((await agent.call("get_item", { id: "a" })).isError, true);
    assert.equal((await carryOut(agent, "set_item", { id: "a" })).isError, true);
    assert.deepEqual(
      received.map(({ url }) => url),
      ["/v1/items/a/detail", "/v1/items/a/detail"],
    );
  });
}

test("an OpenAPI operation gives a tool its description and schema, under every guard", async () => {
  const agent = await mint();
  const tool = (await agent.tools()).find(({ name }) => name === "list_pets");
  assert.match(tool.description, /Lists the pets of a shop\./);
  assert.partialDeepStrictEqual(tool.inputSchema.properties, { limit: { type: "integer" } });
  assertAbsent(tool.inputSchema, "shop");

  respond = (response) => sendJson(response, 200, { pets: [] });
  assertOk(await agent.call("list_pets", { limit: 900 }));
  assertRefused(await agent.call("add_pet", { age: 3 }), "invalid_arguments");
  assertRefused(await agent.call("add_pet", { name: "Rex", shop: "globex" }), "argument_bound");
  assertOk(await carryOut(agent, "add_pet", { name: "Rex", age: 3 }));
  assert.deepEqual(
    received.map(({ method, url, body }) => [method, url, tryJson(body)]),
    [
      ["GET", "/v1/shops/acme/pets?limit=50", undefined],
      ["POST", "/v1/shops/acme/pets", { name: "Rex", age: 3 }],
    ],
  );
});

test("a write whose reply is not JSON, or cannot be read whole, is never reported as not having run", async () => {
  const agent = await mint();
  respond = (response) => response.writeHead(200, { "content-type": "application/json" }).end('{"id": 1, "na');
  assertOk(await carryOut(agent, "set_item", { id: "garbled" }));
  respond = (response) => sendJson(response, 200, { filler: "a ".repeat(4_500_000) });
  const result = await carryOut(agent, "set_item", { id: "huge" });
  assert.ok(!result.isError || refusalCode(result) === "outcome_unknown", textOf(result));
});

test("a push names an operation that does not exist, and a DELETE that was not opted in to", async () => {
  assert.match(await rejectedPush(gateway, policy("", imported("walk", "read", "walkPets"))), /walkPets/);
  assert.match(await rejectedPush(gateway, policy("", imported("remove", "write", "removePets"))), /allow_destructive/);
  assert.match(await rejectedPush(gateway, policy("", written("remove", "write", "DELETE"))), /allow_destructive/);
});

test("a request is signed over the string that the policy gives, and an echo shows no signature", async () => {
  await gateway.pushPolicy(
    policy(
      `auth.hmac = { secret = "API_SECRET", sign = "{nonce}|{method}|{path}|{body}", encoding = "base64", headers = { X-Nonce = "{nonce}", X-Signature = "v1={signature}" } }`,
    ),
  );
  const agent = await mint();
  respond = (response) => sendJson(response, 400, { got: received[0]?.headers, secret: vars.API_SECRET });
  const result = await carryOut(agent, "set_item", { id: "é 1", note: "ü", dry: true });

  const [request] = received;
  const signed = [request?.headers["x-nonce"], "POST", request?.url, request?.body].join("|");
  const signature = createHmac("sha256", vars.API_SECRET).update(signed).digest("base64");
  assert.equal(request?.headers["x-signature"], `v1=${signature}`);
  assertAbsent(result, signature, vars.API_SECRET);
  assertAbsent(received, agent.token);
});
