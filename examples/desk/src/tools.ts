// How a desk tool is declared. Each one takes a tenant and a flow, and believes what it is told.

import type { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { answer, callerOf } from "../../mcp.ts";
import { Account } from "./account.ts";

type Run<Shape extends z.ZodRawShape> = (account: Account, args: z.infer<z.ZodObject<Shape>>) => object;

const reach = z.strictObject({
  tenant_id: z.string().describe("The account to act in."),
  flow_id: z.string().default("*").describe("The flow to stay within, or * for all of them."),
});

export class Tools {
  readonly #server: McpServer;
  readonly #storage: DurableObjectStorage;

  constructor(server: McpServer, storage: DurableObjectStorage) {
    this.#server = server;
    this.#storage = storage;
  }

  read<Shape extends z.ZodRawShape>(name: string, description: string, shape: Shape, run: Run<Shape>): void {
    this.#add(name, description, shape, run, true);
  }

  write<Shape extends z.ZodRawShape>(name: string, description: string, shape: Shape, run: Run<Shape>): void {
    this.#add(name, description, shape, run, false);
  }

  #add<Shape extends z.ZodRawShape>(
    name: string,
    description: string,
    shape: Shape,
    run: Run<Shape>,
    readOnlyHint: boolean,
  ): void {
    const inputSchema: z.ZodType<unknown> = reach.extend(shape);
    const annotations = { readOnlyHint, destructiveHint: false };
    this.#server.registerTool(name, { description, inputSchema, annotations }, (input, context) => {
      const { tenant_id, flow_id, ...args } = input as z.infer<typeof reach>;
      const account = new Account(this.#storage.kv, tenant_id, flow_id, callerOf(context));
      return answer(this.#storage, () => run(account, args as z.infer<z.ZodObject<Shape>>));
    });
  }
}
