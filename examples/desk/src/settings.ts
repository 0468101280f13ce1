// The account's API keys and webhooks: the tools whose results hold credentials.

import { createHash, randomBytes } from "node:crypto";
import { z } from "zod";
import type { Tools } from "./tools.ts";

export function addSettingsTools(tools: Tools): void {
  tools.read("list_api_keys", "Lists the desk's API keys, without their tokens.", {}, (account) => ({
    api_keys: account.apiKeys.all().map(({ id, name }) => ({ id, name })),
  }));

  tools.write(
    "create_api_key",
    "Creates an API key. Its token is shown once.",
    { name: z.string() },
    (account, { name }) => {
      const token = `desk_${randomBytes(24).toString("hex")}`;
      const key = account.apiKeys.add({ name, token_sha256: createHash("sha256").update(token).digest("hex") });
      account.record(key, "created");
      return { id: key.id, name, token };
    },
  );

  tools.read("list_webhooks", "Lists webhooks.", {}, (account) => ({ webhooks: account.webhooks.all() }));

  tools.write("create_webhook", "Registers a URL for the desk's events.", { url: z.url() }, (account, { url }) => {
    const webhook = account.webhooks.add({ url, signing_key: randomBytes(24).toString("hex") });
    account.record(webhook, "created");
    return webhook;
  });
}
