// The fixture's plain tools, resources and prompts: the same in both eras.

import { RpcError } from "../../support/exchange.ts";
import type { Json } from "../../support/http.ts";
import { type Era, MODERN } from "../../support/protocol.ts";
import { type Handler, type Tool, textResult } from "../../support/upstream.ts";

const text = (text: string) => ({ type: "text", text });
const embedded = (uri: string) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded." } });

// The suite looks at types and fields, so each file is only its signature.
const PNG = Buffer.from("\x89PNG\r\n\x1a\n", "latin1").toString("base64");
const WAV = Buffer.from("RIFF\x04\0\0\0WAVE", "latin1").toString("base64");
const IMAGE = { type: "image", data: PNG, mimeType: "image/png" };

export const contentTools: Record<string, Tool> = {
  test_simple_text: { run: () => textResult("Some text.") },
  test_image_content: { run: () => ({ content: [IMAGE] }) },
  test_audio_content: { run: () => ({ content: [{ type: "audio", data: WAV, mimeType: "audio/wav" }] }) },
  test_embedded_resource: { run: () => ({ content: [embedded("test://embedded")] }) },
  test_multiple_content_types: { run: () => ({ content: [text("Three kinds."), IMAGE, embedded("test://mixed")] }) },
  test_error_handling: { run: () => ({ ...textResult("This tool always fails."), isError: true }) },
  test_tool_with_progress: {
    run(_, exchange) {
      for (const progress of [0, 50, 100]) exchange.progress(progress, { total: 100 });
      return textResult("Done.");
    },
  },
};

const RESOURCES = [
  { uri: "test://static-text", mimeType: "text/plain", text: "Some text." },
  { uri: "test://static-binary", mimeType: "image/png", blob: PNG },
  { uri: "test://watched-resource", mimeType: "text/plain", text: "Watched." },
];

export function resourceMethods(era: Era): Record<string, Handler> {
  return {
    "resources/list": () => ({ resources: RESOURCES.map(({ uri, mimeType }) => ({ uri, mimeType, name: uri })) }),
    "resources/templates/list": () => ({
      resourceTemplates: [{ uriTemplate: "test://template/{id}/data", name: "data" }],
    }),
    "resources/read": ({ uri }) => {
      const id = /^test:\/\/template\/(\w+)\/data$/.exec(uri)?.[1];
      const templated = id && { uri, mimeType: "application/json", text: JSON.stringify({ id }) };
      const found = templated || RESOURCES.find((resource) => resource.uri === uri);
      if (!found) throw new RpcError(era === MODERN ? -32602 : -32002, "Resource not found", { data: { uri } });
      return { contents: [found] };
    },
  };
}

/** A prompt's result, with one message from the user. */
export function promptResult(content: Json): Json {
  return { messages: [{ role: "user", content }] };
}

export function promptMethods(extra: Record<string, Handler> = {}): Record<string, Handler> {
  const prompts: Record<string, Handler> = {
    test_simple_prompt: () => promptResult(text("A simple prompt.")),
    test_prompt_with_arguments: ({ arg1, arg2 }) => promptResult(text(`First ${arg1}, then ${arg2}.`)),
    test_prompt_with_embedded_resource: ({ resourceUri }) => promptResult(embedded(resourceUri)),
    test_prompt_with_image: () => promptResult(IMAGE),
    ...extra,
  };
  return {
    "prompts/list": () => ({ prompts: Object.keys(prompts).map((name) => ({ name, description: `The ${name}.` })) }),
    "prompts/get": ({ name }, exchange) => {
      const prompt = prompts[name];
      if (!prompt) throw new RpcError(-32602, `Unknown prompt: ${name}`);
      return prompt(exchange.args, exchange);
    },
    "completion/complete": ({ argument }) => ({ completion: { values: [`${argument.value}ing`] } }),
  };
}
