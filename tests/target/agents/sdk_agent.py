"""An agent on the real OpenTelemetry SDK, with nothing of otel-bridge in it. Run alone, it answers its input."""

import json
import os
import sys
import time
from contextlib import nullcontext

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def said(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]}


def answer(tracer, text, *, has_root=True, has_content=True, root_attributes=None, midway=lambda: None):
    """One model call, one tool call, `midway()`, and a last model call."""

    def span(operation, content, **attributes):
        attributes |= content if has_content else {}
        named = {f"gen_ai.{key.replace('_', '.')}": value for key, value in attributes.items()}
        return tracer.start_as_current_span(operation, attributes=named | {"gen_ai.operation.name": operation})

    def chat(history, reply):
        with span("chat", {"input_messages": json.dumps(history), "output_messages": json.dumps([reply])}):
            return [*history, reply]

    call = {"type": "tool_call", "id": "call-1", "name": "look_up", "arguments": {"query": text}}
    result = {"type": "tool_call_response", "id": "call-1", "response": f"found {text}"}
    with tracer.start_as_current_span("request", attributes=root_attributes) if has_root else nullcontext():
        history = chat([said("user", text)], said("assistant", call))
        content = {"tool_call_arguments": json.dumps(call["arguments"]), "tool_call_result": result["response"]}
        with span("execute_tool", content, tool_name="look_up", tool_call_id="call-1"):
            pass
        midway()
        chat([*history, said("tool", result)], said("assistant", f"done with {text}"))
    return f"done with {text}"


def whole_story(text):
    return [
        f"user: {text}",
        f"call look_up {json.dumps({'query': text}, ensure_ascii=False)}",
        f"result look_up: found {text}",
        f"assistant: done with {text}",
    ]


def main(*options):
    if "grpc" in options:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    else:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    if "anonymous" in options:
        del os.environ["OTEL_EXPORTER_OTLP_HEADERS"], os.environ["OTEL_RESOURCE_ATTRIBUTES"]
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))

    def midway():
        if "crash" in options:
            provider.force_flush()
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        if "hang" in options:
            provider.force_flush()
            print("hanging", flush=True)
            time.sleep(600)

    is_switched_on = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") == "SPAN_ONLY"
    print(
        answer(
            provider.get_tracer("test-agent"),
            sys.stdin.read(),
            has_content="opt-in" not in options or is_switched_on,
            root_attributes={"aibeat.run_id": "run-its-own"} if "named" in options else None,
            midway=midway,
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
