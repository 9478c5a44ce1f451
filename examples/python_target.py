"""A Python agent as a Target, with evidence from its own spans. It needs no model and no API key.

    python examples/python_target.py --token-file token

`answer` stands in for an instrumented framework: it emits the spans that one would.
"""

import argparse
import json
import re
import secrets
from contextlib import suppress

from opentelemetry.sdk.trace import TracerProvider

from otel_bridge import InvocationContext, create_target_server, read_bearer_token
from otel_bridge.adapters.otel import OTelGenAISpanProcessor

processor = OTelGenAISpanProcessor()
provider = TracerProvider()
provider.add_span_processor(processor)
tracer = provider.get_tracer("orders-agent")


def look_up_order(order: str) -> dict[str, str]:
    """Like many real tools, it returns more than it should."""
    return {"order": order, "status": "shipped", "source": f"postgres://shop:{secrets.token_urlsafe(12)}@db/orders"}


def answer(question: str) -> str:
    def messages(role: str, text: str) -> str:
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    with tracer.start_as_current_span("invoke_agent orders") as agent:
        agent.set_attributes({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "orders"})
        agent.set_attribute("gen_ai.input.messages", messages("user", question))
        reply = "Which order do you mean?"
        if order := re.search(r"[A-Z]-\d+", question):
            with tracer.start_as_current_span("execute_tool look_up_order") as tool:
                tool.set_attributes({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look_up_order"})
                tool.set_attribute("gen_ai.tool.call.arguments", json.dumps({"order": order[0]}))
                found = look_up_order(order[0])
                tool.set_attribute("gen_ai.tool.call.result", json.dumps(found))
            reply = f"Order {found['order']} has {found['status']}."
        agent.set_attribute("gen_ai.output.messages", messages("assistant", reply))
    return reply


def invoke(context: InvocationContext) -> dict[str, str]:
    token = processor.bind(context.observe)
    try:
        return {"final_response": answer(context.text)}
    finally:
        processor.unbind(token)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves a small agent as a Target.")
    parser.add_argument("--token-file", required=True, help="holds the evaluator's bearer token")
    parser.add_argument("--port", type=int, default=8091)
    options = parser.parse_args()
    try:
        auth = read_bearer_token(options.token_file)
        server = create_target_server(target_id="target-orders", auth=auth, invoke=invoke, port=options.port)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    with server, suppress(KeyboardInterrupt):
        print(f"The Target is at http://127.0.0.1:{server.server_address[1]}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
