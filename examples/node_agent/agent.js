// An order-desk agent behind HTTP: POST {"prompt": "..."} gives {"text": "..."}.
// It knows nothing of otel-bridge. It only continues the caller's trace and exports OTLP.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { OpenTelemetry } from "@ai-sdk/otel";
import { context, propagation } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, isStepCount, registerTelemetry, tool } from "ai";
import { z } from "zod";

import { scriptedModel } from "./scripted-model.js";

new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] }).register();
registerTelemetry(new OpenTelemetry());

const tools = {
  look_up_order: tool({
    description: "Find out where an order is.",
    inputSchema: z.object({ order: z.string() }),
    execute: async ({ order }) => ({ order, status: "shipped" }),
  }),
};

async function answer(prompt) {
  const { text } = await generateText({
    model: scriptedModel,
    instructions: "You answer questions about orders.",
    prompt,
    tools,
    stopWhen: isStepCount(5),
    telemetry: { functionId: "order-desk" },
  });
  return text;
}

const server = createServer(async (request, response) => {
  try {
    const { prompt } = await json(request);
    const text = await context.with(propagation.extract(context.active(), request.headers), () => answer(prompt));
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ text }));
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
});
server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});
