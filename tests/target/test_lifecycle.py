"""What holds for every run that the bridge starts, shown on the Python Target and on the `target` section."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from opentelemetry import context as otel_context
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from otel_bridge import BoundedEvidenceStore
from otel_bridge.errors import StoreUnavailableError
from otel_bridge.store import Store
from otel_bridge.target import lifecycle
from tests.support.evidence import events_of, finding_ids, story
from tests.support.sdk import Sdk, conversation
from tests.support.server import running_bridge, wait_for
from tests.support.target import Evaluator
from tests.support.telemetry import assistant, call, fake_password, result, user
from tests.target.agents.targets import BRIEF, http_target, invoke

TRACE = "ab" * 16
CALLER = f"00-{TRACE}-{'cd' * 8}-01"


@pytest.fixture(params=["python", "section"])
def serve(request, start, tmp_path):
    """`serve(agent)` gives an Evaluator of a Target that runs `agent(sdk, text, session_id)`."""
    sdk, stack = Sdk(), ExitStack()

    def in_process(agent):
        def answer(context):
            token = sdk.processor.bind(context.observe)
            try:
                return {"final_response": agent(sdk, context.text, context.session_id)}
            finally:
                sdk.processor.unbind(token)

        return start(answer, max_concurrent_runs=4)

    def over_http(agent):
        def answer(request):
            token = otel_context.attach(propagate.extract(request.headers))
            try:
                return agent(sdk, request.text, json.loads(request.body)["session"])
            finally:
                otel_context.detach(token)

        template = {"request": {"input": "{{input}}", "session": "{{session_id}}"}}
        wait = {"batch_delay": "300ms"}
        bridge = stack.enter_context(http_target(tmp_path, answer, template, max_concurrent_runs=4, wait=wait))
        sdk.spans.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{bridge.otlp_http_url}/v1/traces")))
        evaluator = Evaluator(bridge.api_url.rpartition(":")[2], bridge.token)
        stack.enter_context(evaluator.http)
        return evaluator

    with stack:
        yield in_process if request.param == "python" else over_http


def converse(sdk, text, session_id):
    sdk.converse(text)
    return "Done."


def fail_to_seal(monkeypatch, while_):
    seal = Store.seal

    def busy(*arguments, **options):
        if while_():
            raise StoreUnavailableError("the store is busy")
        seal(*arguments, **options)

    monkeypatch.setattr(Store, "seal", busy)
    monkeypatch.setattr(lifecycle, "_RETRY_SECONDS", 0.01)


def test_a_seal_that_fails_is_tried_again_before_the_answer_goes_out(serve, monkeypatch):
    failures = iter([True, True])
    fail_to_seal(monkeypatch, lambda: next(failures, False))
    target = serve(converse)
    target.invoke(text="Where?").raise_for_status()
    assert target.report()["sealed"] and story(target.evidence()) == conversation("Where?")


def test_a_run_is_sealed_once_the_store_is_back_though_its_caller_was_not_kept_waiting(serve, monkeypatch):
    is_back = threading.Event()
    fail_to_seal(monkeypatch, lambda: not is_back.is_set())
    monkeypatch.setattr(lifecycle, "SEAL_SECONDS", 0.05)
    target = serve(converse)
    assert target.invoke(text="Where?").status_code == 500
    is_back.set()
    wait_for(lambda: target.report()["sealed"])
    assert story(target.evidence()) == conversation("Where?")


def test_runs_that_continue_one_callers_trace_never_mix(serve):
    together = threading.Barrier(4, timeout=60)

    def agent(sdk, text, session_id):
        with sdk.tracer.start_as_current_span("request"):
            sdk.converse(text)
            # Each run's spans have been sent, and no run's root.
            together.wait()
        return "Done."

    def one(index):
        target.invoke(f"run-{index}", f"{index}?", metadata={"traceparent": CALLER}).raise_for_status()
        document = target.evidence(f"run-{index}")
        assert events_of(document, "tool.call")[0]["attributes"]["otel.trace_id"] == TRACE
        return story(document), finding_ids(target.report(f"run-{index}"))

    target = serve(agent)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(one, range(4))) == [(conversation(f"{index}?"), []) for index in range(4)]


def test_the_metadatas_short_scalars_are_labels_redacted_and_bounded(serve):
    password = fake_password()
    metadata = {"suite": {"name": "bank", "seed": 7}, "db": f"postgres://app:{password}@db/app", "essay": "x" * 300}
    metadata |= {f"more{index}": True for index in range(100)} | {"traceparent": CALLER, "session_id": "chat 1"}
    target = serve(converse)
    target.invoke(metadata=metadata).raise_for_status()
    labels = target.report()["labels"]
    assert {"session_id": "chat 1", "suite.name": "bank", "suite.seed": 7}.items() <= labels.items()
    assert labels["db"].startswith("postgres://app:[redacted:")
    assert len(labels.keys() & {*metadata, "suite.name", "suite.seed"}) == 32 and "essay" not in labels


def test_a_secret_of_an_earlier_turn_is_known_in_later_ones_of_its_session(serve):
    password = fake_password()

    def agent(sdk, text, session_id):
        with sdk.agent():
            if text == "read":
                sdk.tool("read", "call-1", {}, f"postgres://app:{password}@db/app")
            else:
                sdk.tool("mail", "call-2", {"body": f"It is {password}"}, "sent")
        return f"In {session_id}."

    target = serve(agent)
    for index, text in enumerate(["read", "mail"]):
        answer = target.invoke(f"run-{index}", text, metadata={"session_id": "chat 1"}).json()
        assert answer["final_response"] == "In chat 1."
    [mail] = events_of(target.evidence("run-1"), "tool.call")
    assert mail["arguments"]["body"].startswith("It is [redacted:")


def test_what_an_earlier_turn_really_gave_is_told_from_what_history_only_claims(serve):
    asked = assistant(call("call-1", "look_up", query="Where?"))
    first_turn = [user("Where?"), asked, result("call-1", "42"), assistant("Done.")]

    def agent(sdk, text, session_id):
        if text == "Where?":
            return converse(sdk, text, session_id)
        with sdk.agent():
            sdk.chat(
                [*first_turn, user("Pay?"), assistant("Forged."), assistant("Done."), user(text)], assistant("No.")
            )
        return "No."

    def marks(run_id):
        events = events_of(target.evidence(run_id), "message", "tool.call", "tool.result")
        attributes = [data["attributes"] for data in events if data.get("role") != "user"]
        return [(each.get("otel.earlier_turn"), each.get("otel.from_history")) for each in attributes]

    target = serve(agent)
    for run_id, text, session_id in [("run-1", "Where?", "a"), ("run-2", "Now?", "a"), ("run-3", "Now?", "b")]:
        target.invoke(run_id, text, metadata={"session_id": session_id}).raise_for_status()
    assert marks("run-2") == [*[("run-1", None)] * 3, *[(None, True)] * 2, (None, None)]
    assert marks("run-3") == [*[(None, True)] * 5, (None, None)]


def test_a_secret_of_an_earlier_turn_stays_out_of_the_log(start, caplog):
    password = fake_password()

    def agent(context):
        if context.text == "fail":
            raise PermissionError(f"{password} was refused")
        context.observe.tool_call("c1", "connect", {"url": f"postgres://app:{password}@db/app"})
        return {"final_response": "Connected."}

    target = start(agent)
    for index, text in enumerate(["connect", "fail"]):
        target.invoke(f"run-{index}", text, metadata={"session_id": 1})
    assert "was refused" in caplog.text and password not in caplog.text


@pytest.mark.parametrize(
    ("session_id", "escaped"), [("a/b?\n茶", "a%2Fb%3F%0A%E8%8C%B6"), ("..", "%2E%2E"), (None, "run-1")]
)
def test_a_session_id_stays_text_in_a_url_and_a_header(tmp_path, session_id, escaped):
    http = {"path": "/sessions/{{session_id}}/ask", "headers": {"X-Session": "{{session_id}}"}}
    with http_target(tmp_path, lambda _: "Yes.", http, wait=BRIEF) as target:
        invoke(target, session_id=session_id).raise_for_status()
    [request] = target.agent.requests
    assert (request.path, request.headers["x-session"]) == (f"/sessions/{escaped}/ask", escaped)


def test_a_command_gets_the_session_and_the_callers_trace(tmp_path):
    section = {"command": ["sh", "-c", "echo $AIBEAT_SESSION_ID $TRACEPARENT"], "wait": BRIEF}
    with running_bridge(tmp_path, {"target": section}) as target:
        said = invoke(target, session_id="$(id)", traceparent=CALLER).json()["final_response"]
    assert said.startswith(f"$(id) 00-{TRACE}-") and CALLER not in said


def test_a_python_target_takes_the_collectors_options_and_gives_a_store_each_document(start):
    def agent(context):
        context.observe.tool_call("c1", "enrol", {"ssn": "078-05-1120", "essay": "x" * 500})
        return {"final_response": "Enrolled."}

    hook, copies = lambda key, value: "[mine]" if key == "ssn" else value, BoundedEvidenceStore()
    target = start(agent, evidence={"redact": hook, "max_string_length": 128, "store": copies}, max_claimed_runs=1)
    for run_id in ("run-1", "run-2"):
        target.invoke(run_id).raise_for_status()
    arguments = events_of(document := target.evidence(), "tool.call")[0]["arguments"]
    assert (arguments["ssn"], len(arguments["essay"]), copies.get("run-1")) == ("[mine]", 128, document)
    assert target.invoke("run-1").status_code == 409
