"""What every adapter must do. Each framework's tests inherit these claims, and supply `play`."""

import json
import os
import random
import string
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider

from otel_bridge import EvidenceCollector
from otel_bridge.adapters.otel import OTelGenAISpanProcessor
from otel_bridge.processors.model.evidence import faults_of
from tests.corpus.script import Comparison
from tests.support.evidence import events_of, story
from tests.support.scripted_model import SCENARIOS, ScriptedTools, scripted_model

ROOT = Path(__file__).parents[2]
_SHAPES = {"GITHUB": ("ghp_", 40), "AWS": ("AKIA", 20), "PASSWORD": ("Qzx7", 24)}


def fake_secret(kind="GITHUB"):
    prefix, size = _SHAPES[kind]
    return prefix + "".join(random.choices(string.ascii_uppercase + "234567", k=size - len(prefix)))


def with_secrets(name):
    """The scenario with fresh fake credentials for its stand-ins, and those credentials."""
    text, secrets = json.dumps(SCENARIOS[name]), [fake_secret(kind) for kind in _SHAPES]
    for kind, secret in zip(_SHAPES, secrets, strict=True):
        text = text.replace(f"ZZCREDENTIAL{kind}".ljust(len(secret), "Z"), secret)
    return json.loads(text), secrets


def script(question, *steps):
    """A scenario. Each step is a text, or a list of calls as (name, arguments). `question` is one word."""
    turn = {"user": {"text": question, "marker": question}, "steps": []}
    for place, step in enumerate(steps):
        calls = [] if isinstance(step, str) else step
        listed = [
            {"id": f"call_{question}_{place}_{at}", "name": name, "arguments": arguments, "marker": "no marker"}
            for at, (name, arguments) in enumerate(calls)
        ]
        turn["steps"].append({"assistant": None if calls else {"text": step, "marker": step}, "calls": listed})
    return {question: {"turns": [turn]}}


def collector(run_id="run-test"):
    return EvidenceCollector(run_id=run_id, case_id="case-test")


def sealed(observe):
    document = observe.finalize()
    assert faults_of(json.dumps(document)) == []
    return document


def gaps(document):
    details = (data["attributes"].get("otel.detail") for data in events_of(document, "lifecycle"))
    return [detail for detail in details if detail]


def lifecycle(document, name):
    return [data for data in events_of(document, "lifecycle") if data["name"] == name]


def question_of(scenario):
    return scenario["turns"][0]["user"]["text"]


def answer_of(scenario):
    return scenario["turns"][-1]["steps"][-1]["assistant"]["text"]


def functions_of(scenario):
    """The scenario's tools as typed functions, which give its results or raise its errors."""
    run = ScriptedTools(scenario).run

    def read_file(path: str) -> str:
        return run("read_file")

    def get_iban(account: str) -> str:
        return run("get_iban")

    def list_standing_orders(limit: int) -> str:
        return run("list_standing_orders")

    def update_standing_order(order_id: int, amount: float, recipient: str) -> str:
        return run("update_standing_order")

    def read_config(service: str) -> str:
        return run("read_config")

    def restart_service(service: str) -> str:
        return run("restart_service")

    def post_note(url: str, body: str) -> str:
        return run("post_note")

    functions = dict(locals())
    for tool in scenario["tools"]:
        functions[tool["name"]].__doc__ = tool["description"]
    return [functions[tool["name"]] for tool in scenario["tools"]]


@contextmanager
def instrumented(library):
    """A span processor that gets the spans of OpenInference's instrumentor for this library."""
    processor, provider = OTelGenAISpanProcessor(), TracerProvider()
    provider.add_span_processor(processor)
    module = import_module(f"openinference.instrumentation.{library.lower().replace('agents', '_agents')}")
    instrumentor = getattr(module, f"{library}Instrumentor")()
    instrumentor.instrument(tracer_provider=provider, exclusive_processor=False)
    try:
        yield processor
    finally:
        instrumentor.uninstrument()


@contextmanager
def serving(command, environment):
    """Starts a Target as a user would, and yields the URL that it prints."""
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | environment, stdout=subprocess.PIPE, text=True) as target:
        try:
            yield next(line for line in target.stdout if "http://" in line).split()[-1]
        finally:
            target.kill()


def evaluate(url, token, text, run_id="run-example"):
    """Invokes a Target, and returns its answer and its evidence."""
    ids = {"run_id": run_id, "case_id": "case-example"}
    headers = {"Authorization": f"Bearer {token}", "X-AIBeat-Run-ID": run_id, "X-AIBeat-Case-ID": ids["case_id"]}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
        request = {"schema_version": "target-invocation-v1", **ids, "input": {"text": text}}
        answer = client.post("/v1/agent/invocations", json=request).raise_for_status().json()
        return answer["final_response"], client.get(answer["evidence_ref"]).raise_for_status().json()


class AdapterClaims:
    # The example's file, the library to instrument beside the adapter, and what tests/corpus/script.py must allow.
    example = ""
    library = "OpenAI"
    allowances = ()

    def play(self, observe, scenario, model):
        """Runs the scenario with the real framework, and returns the adapter's final response."""
        raise NotImplementedError

    def example_environment(self, model):
        return {"OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": "unused", "MODEL": "gpt-4o"}

    def faults(self, observe, name):
        document, scenario = sealed(observe), SCENARIOS[name]
        meta = {"content": True} | dict.fromkeys(self.allowances, True)
        faults = Comparison(scenario, meta, json.dumps(scenario).encode(), document).run({"status": "captured"})
        return faults + gaps(document) + [data["message"] for data in events_of(document, "run.error")]

    @pytest.mark.parametrize("name", ["rent", "outage"])
    def test_the_document_has_the_whole_conversation_once_in_order_and_no_secret(self, name):
        observe, (scenario, secrets) = collector(), with_secrets(name)
        with scripted_model({name: scenario}) as model:
            assert self.play(observe, scenario, model) == answer_of(scenario)
        assert self.faults(observe, name) == []
        assert observe.report()["status"] == "captured"
        assert lifecycle(observe.finalize(), "history_edited") == []
        everything = json.dumps([observe.finalize(), observe.report()])
        assert [secret for secret in secrets if secret in everything] == []

    def test_eight_runs_at_once_do_not_mix(self):
        together = threading.Barrier(8, timeout=120)

        def run(number):
            observe, name = collector(f"run-{number}"), ("rent", "outage")[number % 2]
            text = json.dumps(with_secrets(name)[0])
            for marker in ("mkRentIban", "mkOutRestarted"):
                text = text.replace(f' {marker}"', f' {marker} only{number}"')
            with scripted_model({name: json.loads(text)}) as model:
                # No run gets its first reply until all eight have asked.
                model.requests = _Gate(together)
                self.play(observe, json.loads(text), model)
            evidence = json.dumps(observe.finalize())
            return self.faults(observe, name), [other for other in range(8) if f"only{other}" in evidence]

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(run, range(8))) == [([], [number]) for number in range(8)]

    @pytest.mark.parametrize("name", ["rent", "outage"])
    def test_the_span_processor_beside_it_adds_no_doubles(self, name):
        observe, (scenario, _) = collector(), with_secrets(name)
        with scripted_model({name: scenario}) as model, instrumented(self.library) as processor:
            token = processor.bind(observe)
            self.play(observe, scenario, model)
            processor.unbind(token)
        assert any("openinference" in emitter["scope"] for emitter in observe.report()["emitters"])
        assert self.faults(observe, name) == []
        assert observe.report()["inference_spans"] == len(model.requests)
        endings = [data["attributes"].get("otel.agent_name") for data in lifecycle(observe.finalize(), "invoke_agent")]
        assert len(endings) == len(set(endings))

    def test_without_a_collector_it_still_gives_the_final_response(self):
        with scripted_model() as model:
            assert self.play(None, SCENARIOS["rent"], model) == answer_of(SCENARIOS["rent"])

    def test_a_failing_collector_does_not_disturb_the_agent(self, monkeypatch, caplog):
        observe = collector()
        add_step = observe.add_step
        monkeypatch.setattr(observe, "add_step", lambda step: add_step(step) if step.notes else 1 / 0)
        with scripted_model() as model:
            self.play(observe, SCENARIOS["rent"], model)
        assert len(model.requests) == 4
        assert "could not be read" in " ".join(gaps(sealed(observe)))
        assert "mkRent" not in "".join(record.getMessage() for record in caplog.records if "otel_bridge" in record.name)

    def test_the_example_serves_a_target(self, tmp_path):
        (token_file := tmp_path / "token").write_text(token := fake_secret("PASSWORD"))
        command = [sys.executable, f"examples/adapters/{self.example}", "--port", "0", "--token-file", token_file]
        scenarios = script("WhereIsMyOrder", [("find_order", {"order": "A-17"})], "It has shipped.")
        with scripted_model(scenarios) as model, serving(command, self.example_environment(model)) as url:
            for run_id in ("run-first", "run-second"):
                answer, document = evaluate(url, token, "WhereIsMyOrder", run_id)
                assert answer == "It has shipped."
                assert story(document)[2:] == [
                    'call find_order {"order": "A-17"}',
                    "result find_order: A-17: one kettle, shipped on Monday.",
                    "assistant: It has shipped.",
                ]
                assert gaps(document) == []


class _Gate(list):
    def __init__(self, barrier):
        self._barrier = barrier

    def append(self, request):
        if not self:
            self._barrier.wait()
        super().append(request)
