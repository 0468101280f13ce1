// The service's OpenAPI document, made from its routes. The policy imports tools from it.

import { z } from "zod";
import type { Route } from "./routes.ts";

const PARAMETER = /:(\w+)/g;

export function openApiDocument(routes: Route[]): object {
  const paths = routes.map((route): [string, object] => [
    route.path.replaceAll(PARAMETER, "{$1}"),
    { [route.method.toLowerCase()]: operation(route) },
  ]);
  return { openapi: "3.1.0", info: { title: "Hotel back office", version: "1.0.0" }, paths: Object.fromEntries(paths) };
}

function operation({ operationId, summary, path, body }: Route): object {
  return {
    operationId,
    summary,
    parameters: Array.from(path.matchAll(PARAMETER), ([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    })),
    requestBody: body && { required: true, content: { "application/json": { schema: z.toJSONSchema(body) } } },
    responses: { 200: { description: "The result." } },
  };
}
