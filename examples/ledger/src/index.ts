// A simulated ledger, served over MCP. It asks nobody before it acts: the guards are in policy.toml.

import { DurableObject } from "cloudflare:workers";
import { serve } from "../../mcp.ts";
import { Books } from "./books.ts";
import { ledgerServer } from "./tools.ts";

interface Env {
  STORE: DurableObjectNamespace;
  LEDGER_TOKEN: string;
}

export default {
  fetch: (request: Request, env: Env): Promise<Response> => env.STORE.getByName("ledger").fetch(request),
};

export class Ledger extends DurableObject<Env> {
  readonly #books = new Books(this.ctx.storage.kv);

  override fetch(request: Request): Promise<Response> {
    return serve(request, this.env.LEDGER_TOKEN, () => ledgerServer(this.#books, this.ctx.storage));
  }
}
