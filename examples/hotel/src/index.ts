// A hotel back office: a REST service that knows nothing of MCP, and answers signed requests only.

import { DurableObject } from "cloudflare:workers";
import { Rejection } from "../../table.ts";
import { Office } from "./office.ts";
import { openApiDocument } from "./openapi.ts";
import { ROUTES } from "./routes.ts";
import { loadSample } from "./sample.ts";
import { verifySignature } from "./signature.ts";

interface Env {
  STORE: DurableObjectNamespace;
  HOTEL_SECRET: string;
}

export default {
  fetch: (request: Request, env: Env): Promise<Response> => env.STORE.getByName("hotel").fetch(request),
};

export class Hotel extends DurableObject<Env> {
  constructor(state: DurableObjectState, env: Env) {
    super(state, env);
    loadSample(state.storage.kv);
  }

  override async fetch(request: Request): Promise<Response> {
    if (new URL(request.url).pathname === "/openapi.json") return Response.json(openApiDocument(ROUTES));
    try {
      const body = await request.bytes();
      verifySignature(request, body, this.env.HOTEL_SECRET);
      return Response.json(this.ctx.storage.transactionSync(() => this.#route(request, body)));
    } catch (error) {
      if (!(error instanceof Rejection)) throw error;
      return Response.json(error, { status: error.status });
    }
  }

  #route(request: Request, body: Uint8Array): object {
    for (const route of ROUTES) {
      const match = route.method === request.method && new URLPattern({ pathname: route.path }).exec(request.url);
      if (!match) continue;
      const param = (name: string): string => decodeURIComponent(match.pathname.groups[name] ?? "");
      const office = new Office(this.ctx.storage.kv, param("hotel_id"));
      return route.run(office, { param, headers: request.headers, body });
    }
    throw new Rejection(404, "no_such_route", "See /openapi.json.");
  }
}
