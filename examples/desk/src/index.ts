// A customer-messaging desk, served over MCP. It does whatever it is asked: the guards are in policy.toml.

import { DurableObject } from "cloudflare:workers";
import { McpServer } from "@modelcontextprotocol/server";
import { serve } from "../../mcp.ts";
import { addContactTools } from "./contacts.ts";
import { addMessagingTools } from "./messaging.ts";
import { loadSample } from "./sample.ts";
import { addSettingsTools } from "./settings.ts";
import { addTeamTools } from "./team.ts";
import { Tools } from "./tools.ts";

interface Env {
  STORE: DurableObjectNamespace;
  DESK_TOKEN: string;
}

export default {
  fetch: (request: Request, env: Env): Promise<Response> => env.STORE.getByName("desk").fetch(request),
};

export class Desk extends DurableObject<Env> {
  constructor(state: DurableObjectState, env: Env) {
    super(state, env);
    loadSample(state.storage.kv);
  }

  override fetch(request: Request): Promise<Response> {
    return serve(request, this.env.DESK_TOKEN, () => {
      const server = new McpServer({ name: "desk", version: "1.0.0" });
      const tools = new Tools(server, this.ctx.storage);
      addContactTools(tools);
      addMessagingTools(tools);
      addTeamTools(tools);
      addSettingsTools(tools);
      return server;
    });
  }
}
