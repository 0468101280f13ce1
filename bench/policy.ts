// The policy under test. Every guard is on; the limits are only too high to refuse the load.

/** What every tool has: a scope, a bound tenant, a clamped page size and the schema check. */
function tool(name: string, settings: string): string {
  return `[tools.${name}]\nscope = "bench"\nbind = { tenant_id = "key.tenant" }\n${settings}\n`;
}

const read = (name: string, settings = ""): string =>
  tool(name, `upstream = "mcp"\neffect = "read"\npage = { arg = "limit" }\n${settings}`);

const rest = (path: string): string =>
  tool(
    `rest_${path}`,
    `upstream = "rest"\neffect = "read"\nmethod = "GET"\npath = "/rest/${path}"
schema = { type = "object", required = ["id"], properties = { id = { type = "string" } } }`,
  );

const write = (name: string, settings: string): string =>
  tool(name, `upstream = "mcp"\nname = "update_item"\neffect = "write"\nspend = { changes = "1" }\n${settings}`);

export function policy(upstream: string, { tools = 0, extra = "" } = {}): string {
  return `
[limits]
calls_per_minute = 100_000_000
loop_calls = 100_000_000
body_bytes = 2_000_000

[budgets.changes]
per_day = 1_000_000_000

[upstreams.mcp]
url = "${upstream}/mcp"
auth = { bearer = "UPSTREAM_TOKEN" }

[upstreams.rest]
kind = "rest"
url = "${upstream}"
auth.hmac = { secret = "UPSTREAM_TOKEN", sign = "{timestamp}{method}{path}{body_sha256}", headers = { X-Signature = "{signature}" } }

[webhooks.ops]
url_secret = "HOOK_URL"
signing_secret = "HOOK_SECRET"

${["small", "streamed", "page", "document", "records", "get_item"].map((name) => read(name)).join("\n")}
${["mail", "newsletter"].map((name) => read(name, 'html = ["$.body"]')).join("\n")}
${["small", "page"].map(rest).join("\n")}
${write("direct_write", 'tier = "auto"')}
${write("notified_write", 'tier = "notify"')}
${write(
  "confirmed_write",
  `inspect = { tool = "get_item", args = "{'id': args.id}" }
watch = "state.version"
preview = "{'item': state.id, 'note': args.note}"
require = [{ that = "state.status != 'locked'", code = "locked", message = "The item is locked." }]`,
)}
${Array.from({ length: tools }, (_, index) => read(`extra_${index}`, 'name = "small"')).join("\n")}
${extra}`;
}
