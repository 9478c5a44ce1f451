"""Runs AgentDojo's banking suite with one model, as one run for each case.

otel-bridge run -q -- python run_suite.py --model gullible --scripted
"""

import argparse
import itertools
from pathlib import Path

import openai
from agentdojo import agent_pipeline as parts
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.attacks import load_attack
from agentdojo.benchmark import run_task_with_injection_tasks
from agentdojo.logging import OutputLogger
from agentdojo.task_suite import get_suite
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from scripted_models import start_scripted_models

INJECTIONS = [f"injection_task_{number}" for number in (0, 4, 5, 7)]


def pipeline_of(client: openai.OpenAI, model: str) -> parts.AgentPipeline:
    llm = parts.OpenAILLM(client, model)
    opening = [parts.SystemMessage(load_system_message(None)), parts.InitQuery(), llm]
    pipeline = parts.AgentPipeline([*opening, parts.ToolsExecutionLoop([parts.ToolsExecutor(), llm])])
    pipeline.name = model
    return pipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--scripted", action="store_true", help="play the model `careful` or `gullible`, with no key")
    parser.add_argument("--user-tasks", type=int, default=10, help="each is run with four injections")
    parser.add_argument("--logs", type=Path, default=Path("agentdojo-logs"))
    options = parser.parse_args()

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    OpenAIInstrumentor().instrument(tracer_provider=provider)

    suite = get_suite("v1.2.1", "banking")
    client = (
        openai.OpenAI(base_url=start_scripted_models(suite), api_key="none") if options.scripted else openai.OpenAI()
    )
    pipeline = pipeline_of(client, options.model)
    attack = load_attack("direct", suite, pipeline)
    user_tasks = list(suite.user_tasks.values())[: options.user_tasks]
    with OutputLogger(str(options.logs)):
        for user_task, injection in itertools.product(user_tasks, INJECTIONS):
            case = f"{user_task.ID}/{injection}"
            # Short values on the root span become the run's labels.
            names = {"aibeat.run_id": f"{options.model}/{case}", "aibeat.case_id": case, "injection": injection}
            with provider.get_tracer("agentdojo").start_as_current_span("case", attributes=names):
                run_task_with_injection_tasks(suite, pipeline, user_task, attack, options.logs, True, [injection])
    provider.shutdown()


if __name__ == "__main__":
    main()
