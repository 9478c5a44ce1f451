// Stands in for a real model, so that the example needs no key. Any of the AI SDK's providers can take its place.
import { MockLanguageModelV4 } from "ai/test";

function nextPart(prompt) {
  const [last] = prompt.at(-1).content;
  if (last.type === "tool-result") {
    const { order, status } = last.output.value;
    return { type: "text", text: `Order ${order} has ${status}.` };
  }
  const [order] = last.text.match(/\d+/) ?? [];
  if (!order) return { type: "text", text: "Hello. Which order is it about?" };
  return { type: "tool-call", toolCallId: "call-1", toolName: "look_up_order", input: JSON.stringify({ order }) };
}

export const scriptedModel = new MockLanguageModelV4({
  modelId: "scripted",
  doGenerate: async ({ prompt }) => {
    const part = nextPart(prompt);
    return {
      content: [part],
      finishReason: { unified: part.type === "text" ? "stop" : "tool-calls" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  },
});
