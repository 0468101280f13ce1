// The server that the official conformance suite expects to find, in each era.

import { type Exchange, RpcError } from "../../support/exchange.ts";
import type { Json } from "../../support/http.ts";
import { type Era, LEGACY, META, MODERN } from "../../support/protocol.ts";
import { type Handler, jsonResult, type Script, type Tool, textResult } from "../../support/upstream.ts";
import { contentTools, promptMethods, promptResult, resourceMethods } from "./content.ts";

export function fixture(era: Era): Script {
  const intercept = ({ headers, response }: Exchange) =>
    headers.origin && new URL(headers.origin).hostname !== "127.0.0.1" && response.writeHead(403).end();
  if (era === MODERN) {
    const prompts = promptMethods({
      test_input_required_result_prompt: rounds([{ context: ASK_NAME }], promptResult({ type: "text", text: "Hi." })),
    });
    return {
      era,
      intercept,
      tools: { ...contentTools, ...modernTools },
      methods: { ...resourceMethods(era), ...prompts },
    };
  }
  const subscriptions = { "resources/subscribe": () => ({}), "resources/unsubscribe": () => ({}) };
  return {
    era: LEGACY,
    sessions: true,
    stream: true,
    intercept,
    tools: { ...contentTools, ...legacyTools },
    methods: { ...resourceMethods(era), ...promptMethods(), ...subscriptions },
  };
}

const form = (properties: Json) => ({
  method: "elicitation/create",
  params: { message: "Please fill this in.", requestedSchema: { type: "object", properties } },
});
const ASK_NAME = form({ name: { type: "string" } });
const ASK_ROOTS = { method: "roots/list", params: {} };
const ASK_MODEL = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: { type: "text", text: "Say hello." } }], maxTokens: 20 },
};

/** Asks for each step's inputs in turn, and again while any is missing. The state counts the steps done. */
function rounds(steps: Json[], final: Json = textResult("Thank you.")): Handler {
  const states = steps.map((_, step) => `step-${step}`);
  return (_, { params: { requestState = states[0], inputResponses } }) => {
    let step = states.indexOf(requestState);
    if (step < 0) throw new RpcError(-32602, "Invalid requestState");
    if (Object.keys(steps[step]).every((key) => typeof inputResponses?.[key] === "object")) step += 1;
    if (step === steps.length) return final;
    return { resultType: "input_required", inputRequests: steps[step], requestState: states[step] };
  };
}

const modernTools: Record<string, Tool> = {
  test_input_required_result_elicitation: { run: rounds([{ user_name: ASK_NAME }]) },
  test_input_required_result_sampling: { run: rounds([{ greeting: ASK_MODEL }]) },
  test_input_required_result_list_roots: { run: rounds([{ roots: ASK_ROOTS }]) },
  test_input_required_result_request_state: { run: rounds([{ name: ASK_NAME }]) },
  test_input_required_result_tampered_state: { run: rounds([{ name: ASK_NAME }]) },
  test_input_required_result_multiple_inputs: {
    run: rounds([{ name: ASK_NAME, greeting: ASK_MODEL, roots: ASK_ROOTS }]),
  },
  test_input_required_result_multi_round: {
    run: rounds([{ name: ASK_NAME }, { color: form({ color: { type: "string" } }) }]),
  },
  test_input_required_result_capabilities: {
    run(args, exchange) {
      const { sampling, elicitation } = exchange.params._meta[META.capabilities];
      const asked = { ...(sampling && { greeting: ASK_MODEL }), ...(elicitation && { name: ASK_NAME }) };
      return rounds([asked])(args, exchange);
    },
  },
  test_streaming_elicitation: { run: rounds([{ name: ASK_NAME }]) },
  test_missing_capability: {
    run(_, { params }) {
      if (params._meta[META.capabilities].sampling) return textResult("Sampling is there.");
      const data = { requiredCapabilities: { sampling: {} } };
      throw new RpcError(-32021, "This tool needs sampling", { status: 400, data });
    },
  },
  test_logging_tool: {
    run(_, exchange) {
      if (exchange.params._meta[META.logLevel]) exchange.log("Working.");
      return textResult("Done.");
    },
  },
};

const asking = ({ method, params }: Json): Tool => ({
  run: async (_, exchange) => jsonResult(await exchange.ask(method, params)),
});
const titled = (...values: string[]) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

const legacyTools: Record<string, Tool> = {
  test_tool_with_logging: {
    run(_, exchange) {
      for (const stage of ["Starting.", "Working.", "Finishing."]) exchange.log(stage);
      return textResult("Done.");
    },
  },
  test_sampling: asking(ASK_MODEL),
  test_elicitation: asking(form({ username: { type: "string" }, email: { type: "string" } })),
  test_elicitation_sep1034_defaults: asking(
    form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  ),
  test_elicitation_sep1330_enums: asking(
    form({
      untitledSingle: { type: "string", enum: ["option1", "option2"] },
      titledSingle: { type: "string", oneOf: titled("value1", "value2") },
      legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
      untitledMulti: { type: "array", items: { type: "string", enum: ["option1", "option2"] } },
      titledMulti: { type: "array", items: { anyOf: titled("value1", "value2") } },
    }),
  ),
};
