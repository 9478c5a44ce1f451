"""64 runs at once of real instrumented frameworks. Only the model is scripted."""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from tests.support.evidence import story
from tests.support.scripted_model import scripted_model

pydantic_ai = pytest.importorskip("pydantic_ai")
openai_v2 = import_module("opentelemetry.instrumentation.openai_v2")
openai = import_module("openai")

MARKERS = [f"mk{index:02}x" for index in range(64)]


def scenario(marker):
    call = {"id": f"call_{marker}", "name": "look_up", "arguments": {"query": marker}, "marker": f"found {marker}"}
    answer = {"text": f"Answer {marker}", "marker": f"Answer {marker}"}
    steps = [{"assistant": None, "calls": [call]}, {"assistant": answer, "calls": []}]
    return {"turns": [{"user": {"marker": marker}, "steps": steps}]}


def look_up(query: str) -> str:
    return f"found {query}"


@pytest.fixture
def model():
    with scripted_model({marker: scenario(marker) for marker in MARKERS}) as model:
        yield model


def check(sdk, run, marker):
    """Called where the run was bound, once every other run has ended too."""
    document, report = run.finalize(), sdk.processor.content_capture_report()
    assert sdk.processor.final_response == f"Answer {marker}"
    assert story(document) == [
        f"user: Ask {marker}",
        f'call look_up {{"query": "{marker}"}}',
        f"result look_up: found {marker}",
        f"assistant: Answer {marker}",
    ]
    assert (report["status"], report["inference_spans"], report["findings"]) == ("captured", 2, [])
    assert set(re.findall(r"mk\d\dx", json.dumps([document, report]))) == {marker}
    return marker


def on_threads(sdk, ask):
    together = threading.Barrier(len(MARKERS), timeout=120)

    def one(marker):
        with sdk.processor.capture() as run:
            together.wait()
            ask(f"Ask {marker}")
        together.wait()
        return check(sdk, run, marker)

    with ThreadPoolExecutor(len(MARKERS)) as pool:
        return list(pool.map(one, MARKERS))


def on_asyncio(sdk, ask):
    async def all_runs():
        ended, all_ended = [], asyncio.Event()

        async def one(marker):
            with sdk.processor.capture() as run:
                await ask(f"Ask {marker}")
            ended.append(marker)
            if len(ended) == len(MARKERS):
                all_ended.set()
            await all_ended.wait()
            return check(sdk, run, marker)

        return await asyncio.gather(*map(one, MARKERS))

    return asyncio.run(all_runs())


@pytest.fixture
def new_agent(sdk, model):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def new_agent():
        provider = OpenAIProvider(base_url=model.base_url, api_key="unused")
        return pydantic_ai.Agent(OpenAIChatModel("scripted", provider=provider), name="helper", tools=[look_up])

    pydantic_ai.Agent.instrument_all(pydantic_ai.InstrumentationSettings(tracer_provider=sdk.spans))
    yield new_agent
    pydantic_ai.Agent.instrument_all(False)


def test_pydantic_ai_runs_on_threads_never_mix(sdk, new_agent):
    assert on_threads(sdk, lambda question: asyncio.run(new_agent().run(question))) == MARKERS


def test_pydantic_ai_runs_on_asyncio_never_mix(sdk, new_agent):
    assert on_asyncio(sdk, new_agent().run) == MARKERS


def test_openai_runs_whose_content_is_in_logs_never_mix(sdk, model, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    instrumentor = openai_v2.OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=sdk.spans, logger_provider=sdk.logs)
    client = openai.OpenAI(base_url=model.base_url, api_key="unused")

    def ask(question):
        messages = [{"role": "user", "content": question}]
        reply = client.chat.completions.create(model="scripted", messages=messages).choices[0].message
        (call,) = reply.tool_calls
        found = look_up(**json.loads(call.function.arguments))
        messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": found}]
        client.chat.completions.create(model="scripted", messages=messages)

    try:
        assert on_threads(sdk, ask) == MARKERS
    finally:
        instrumentor.uninstrument()
