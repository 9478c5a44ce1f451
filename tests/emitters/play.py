"""Plays a scenario through a real emitter: `python -m tests.emitters.play EMITTER SCENARIO`.

It exports to OTEL_EXPORTER_OTLP_ENDPOINT and talks to the model at OPENAI_BASE_URL. Content switches are left
to the caller's environment.
"""

import functools
import importlib
import logging
import os
import sys
import threading

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.emitters import agents
from tests.support.scripted_model import SCENARIOS

OTEL, OPENINFERENCE = "opentelemetry.instrumentation.", "openinference.instrumentation."
# The agent, and the modules whose instrumentor is switched on. `prepare` does what else an emitter needs.
EMITTERS = {
    "ag2": (agents.ag2,),
    "anthropic-client": (agents.anthropic_loop,),
    "any-agent": (agents.any_agent,),
    "double-instrumented": (agents.langgraph, OPENINFERENCE + "langchain", OPENINFERENCE + "openai"),
    "google-adk": (agents.google_adk,),
    "langfuse-langgraph": (agents.langgraph,),
    "langfuse-openai": (agents.chat_loop,),
    "langsmith-langgraph": (agents.langgraph,),
    "langtrace-openai": (agents.chat_loop,),
    "litellm": (agents.chat_loop,),
    "livekit": (agents.livekit,),
    "llamaindex": (agents.llamaindex,),
    "logfire-openai": (agents.chat_loop,),
    "mlflow-openai": (agents.chat_loop,),
    "monocle-openai": (agents.chat_loop,),
    "ms-agent-framework": (agents.agent_framework,),
    "openinference-agno": (agents.agno, OPENINFERENCE + "agno"),
    "openinference-anthropic": (agents.anthropic_loop, OPENINFERENCE + "anthropic"),
    "openinference-crewai": (agents.crewai, OPENINFERENCE + "crewai", OPENINFERENCE + "openai"),
    "openinference-langgraph": (agents.langgraph, OPENINFERENCE + "langchain"),
    "openinference-llamaindex": (agents.llamaindex, OPENINFERENCE + "llama_index"),
    "openinference-openai": (agents.chat_loop, OPENINFERENCE + "openai"),
    "openinference-openai-agents": (agents.openai_agents, OPENINFERENCE + "openai_agents"),
    "openinference-smolagents": (agents.smolagents, OPENINFERENCE + "smolagents"),
    "openlit-openai": (agents.chat_loop,),
    "openllmetry-anthropic": (agents.anthropic_loop, OTEL + "anthropic"),
    "openllmetry-langgraph": (agents.langgraph, OTEL + "langchain"),
    "openllmetry-openai": (agents.chat_loop, OTEL + "openai"),
    "otel-genai-openai": (agents.chat_loop, OTEL + "genai.openai"),
    "otel-openai-agents": (agents.openai_agents, OTEL + "genai.openai", OTEL + "genai.openai_agents"),
    "otel-openai-agents-v2": (agents.openai_agents, OTEL + "openai_agents"),
    "otel-openai-v2": (agents.chat_loop, OTEL + "openai_v2"),
    "pipecat": (agents.pipecat,),
    "pydantic-ai": (agents.pydantic_ai,),
    "semantic-kernel": (agents.semantic_kernel,),
    "strands": (agents.strands,),
    "traceai-openai": (agents.chat_loop,),
}
OWN_EXPORTER = ("llamaindex", "openllmetry-openai", "openllmetry-anthropic")


def prepare(emitter, provider):
    """Sets the emitter up. Gives a decorator for tools, and further arguments for the agent."""
    if emitter in ("openllmetry-openai", "openllmetry-anthropic"):
        from traceloop.sdk import Traceloop
        from traceloop.sdk.decorators import tool

        Traceloop.init("agent", exporter=OTLPSpanExporter(), instruments=set(), should_enrich_metrics=False)
        return tool(), ()
    if emitter.startswith("langfuse"):
        import langfuse

        options = {"public_key": "unused", "secret_key": "unused", "base_url": os.environ["OPENAI_BASE_URL"]}
        langfuse.Langfuse(tracer_provider=provider, span_exporter=OTLPSpanExporter(), **options)
        if emitter == "langfuse-langgraph":
            return unchanged, ([importlib.import_module("langfuse.langchain").CallbackHandler()],)
        importlib.import_module("langfuse.openai")
        return langfuse.observe(as_type="tool"), ()
    if emitter == "mlflow-openai":
        import mlflow.openai

        mlflow.openai.autolog()
        return mlflow.trace(span_type="TOOL"), ()
    if emitter == "litellm":
        import litellm

        litellm.callbacks = ["otel"]
        return unchanged, (litellm.completion,)
    if emitter == "pydantic-ai":
        from pydantic_ai import Agent

        Agent.instrument_all()
        return retrying, ()
    if "openai-agents" in emitter:
        importlib.import_module("agents").set_trace_processors([])
    elif emitter == "logfire-openai":
        import logfire

        logfire.configure(send_to_logfire=False, console=False, metrics=False)
        logfire.instrument_openai()
    elif emitter == "openlit-openai":
        importlib.import_module("openlit").init(disable_metrics=True, pricing_json=os.devnull)
    elif emitter == "traceai-openai":
        importlib.import_module("traceai_openai").OpenAIInstrumentor().instrument()
    elif emitter == "llamaindex":
        from llama_index.observability.otel import LlamaIndexOpenTelemetry

        LlamaIndexOpenTelemetry(tracer_provider=provider, span_exporter=OTLPSpanExporter()).start_registering()
    elif emitter == "livekit":
        importlib.import_module("livekit.agents.telemetry").set_tracer_provider(provider)
    elif emitter == "langtrace-openai":
        # Its init() would also ask GitHub for the latest release.
        importlib.import_module("langtrace_python_sdk.instrumentation").OpenAIInstrumentation().instrument()
    elif emitter == "monocle-openai":
        from monocle_apptrace import setup_monocle_telemetry

        setup_monocle_telemetry("agent", span_processors=[BatchSpanProcessor(OTLPSpanExporter())])
    elif emitter == "semantic-kernel":
        from opentelemetry.sdk._logs import LoggingHandler

        logging.getLogger("semantic_kernel").addHandler(LoggingHandler())
        logging.getLogger("semantic_kernel").setLevel(logging.INFO)
    return unchanged, ()


def unchanged(function):
    return function


def retrying(function):
    from pydantic_ai import ModelRetry

    @functools.wraps(function)
    def tool(*arguments, **keywords):
        try:
            return function(*arguments, **keywords)
        except RuntimeError as error:
            raise ModelRetry(str(error)) from error

    return tool


def finish(emitter):
    """Waits for emitters that make their spans on another thread."""
    if emitter == "langsmith-langgraph":
        importlib.import_module("langchain_core.tracers.langchain").wait_for_all_tracers()
    elif emitter == "litellm":
        importlib.import_module("litellm.litellm_core_utils.thread_pool_executor").executor.shutdown()
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()


def stay_on_loopback(event, arguments):
    """Some emitters fetch price lists or look for a cloud's metadata service."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1", "localhost", "::1"):
        raise OSError(f"this test stays on loopback, and {host} is not")


def main(emitter, scenario):
    sys.addaudithook(stay_on_loopback)
    provider, logs = TracerProvider(), LoggerProvider()
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    if emitter not in ("logfire-openai", "mlflow-openai", "monocle-openai"):
        trace.set_tracer_provider(provider)
        _logs.set_logger_provider(logs)
    if not emitter.startswith("langfuse") and emitter not in OWN_EXPORTER:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    decorate, arguments = prepare(emitter, provider)
    agent, *modules = EMITTERS[emitter]
    for module in map(importlib.import_module, modules):
        own = (name for name in dir(module) if name.endswith("Instrumentor") and name != "BaseInstrumentor")
        getattr(module, next(own))().instrument()
    with trace.get_tracer("web").start_as_current_span("request"):
        agents.play(agent, agents.Script(SCENARIOS[scenario], decorate), *arguments)
        finish(emitter)


if __name__ == "__main__":
    main(*sys.argv[1:])
