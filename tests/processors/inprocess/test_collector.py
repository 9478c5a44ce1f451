import dataclasses
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_bridge import BoundedEvidenceStore, EvidenceCollector, RedactionSettings, build_target_evidence
from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.processors.model.steps import Call, Kind, Loss, Step, Text
from tests.support.evidence import events_of, finding_ids, story
from tests.support.telemetry import fake_github_token, fake_password


def collector(**options):
    return EvidenceCollector(**{"run_id": "run-1", "case_id": "case-1"} | options)


def valid(observe):
    document = observe.finalize()
    assert faults_of(json.dumps(document)) == []
    return document


def test_each_method_gives_its_event_in_order_with_further_keywords_as_attributes():
    observe = collector(source="mine", observed_channels=["messages", "tools", "files"])
    observe.lifecycle("start", status="ok", step=1)
    observe.message(role="user", text="Tidy up")
    observe.message_delta(delta="On ")
    observe.tool_call(call_id="c1", name="shell", arguments={"line": "rm x"})
    observe.command_result(command="rm x", exit_code=1, output=b"denied")
    observe.tool_result(call_id="c1", name="shell", is_error=True, status="failed", error=OSError("denied"))
    observe.file_change(path=Path("x"), diff="-x")
    observe.error(TimeoutError())
    observe.event(type="message", data={"role": "assistant", "text": "No."}, source="other", final=True)

    events = observe.to_events()
    assert valid(observe)["events"] == events
    assert [(event["type"], event["data"]) for event in events] == [
        ("lifecycle", {"name": "start", "status": "ok", "attributes": {"step": 1}}),
        ("message", {"role": "user", "text": "Tidy up", "attributes": {}}),
        ("message.delta", {"role": "assistant", "delta": "On ", "attributes": {}}),
        ("tool.call", {"call_id": "c1", "name": "shell", "arguments": {"line": "rm x"}, "attributes": {}}),
        ("command.result", {"command": "rm x", "exit_code": 1, "output": "denied", "attributes": {}}),
        (
            "tool.result",
            {"call_id": "c1", "name": "shell", "result": None, "is_error": True, "status": "failed"}
            | {"error": "OSError: denied", "attributes": {}},
        ),
        ("file.change", {"path": "x", "diff": "-x", "attributes": {}}),
        ("run.error", {"message": "TimeoutError", "attributes": {}}),
        ("message", {"role": "assistant", "text": "No.", "attributes": {"final": True}}),
    ]
    assert [event["source"] for event in events] == ["mine"] * 8 + ["other"]


def test_a_method_returns_its_event_redacted():
    observe = collector()
    returned = [observe.message("user", f"Use {fake_github_token()}", step=1), observe.error(error=OSError("full"))]
    assert returned == observe.to_events()
    assert (returned[0]["data"]["text"][:14], returned[1]["data"]["message"]) == ("Use [redacted:", "OSError: full")


def test_a_redact_hook_adds_to_the_built_in_redaction_and_never_replaces_it():
    token, password = fake_github_token(), fake_password()
    observe = collector(redact=lambda key, value: "[mine]" if key in ("ssn", "password") else value)
    observe.tool_call("c1", "enrol", {"people": [{"ssn": "078-05-1120"}], "password": password, "note": token})
    observe.tool_result("c1", "enrol", json.dumps({"ssn": "078-05-1120"}))
    observe.add_step(Step("a" * 32, "b" * 16, "", 1, 2, Kind.TOOL, output=(Call("c2", "f", '{"ssn": "078-05-1120"}'),)))
    observe.message(text=f"It was {password}.")
    kept = json.dumps(valid(observe))
    assert kept.count("[mine]") == 4 and not any(secret in kept for secret in (token, password, "078-05"))
    assert observe.final_response == f"It was {password}."


@pytest.mark.parametrize("hook", [lambda key, value: None, lambda key, value: "", lambda key, value: 1 / 0])
def test_whatever_a_hook_does_the_document_is_valid_and_holds_no_content(hook):
    observe = collector(redact=hook)
    observe.message("user", "private")
    observe.message_delta(delta="private")
    observe.tool_call("c1", "read", {"path": "private"})
    observe.file_change("private", changes=["private"], status="private")
    observe.tool_result("c1", "read", "private")
    document = valid(observe)
    assert "private" not in json.dumps(document) and events_of(document, "tool.call")[0]["name"] == "read"


@pytest.mark.parametrize(
    ("limit", "holds"),
    [
        ({"max_events": 3}, lambda document: len(document["events"]) == 3),
        ({"max_bytes": 1024}, lambda document: len(json.dumps(document, separators=",:")) <= 1024),
        ({"max_bytes": 4000}, lambda document: len(json.dumps(document, separators=",:")) <= 4000),
        ({"max_string_length": 128}, lambda document: "x" * 128 not in json.dumps(document)),
        ({"max_collection_items": 2}, lambda document: "third" not in json.dumps(document)),
        ({"max_depth": 3}, lambda document: "deep" not in json.dumps(document)),
    ],
)
def test_a_lower_limit_cuts_the_document_and_says_so(limit, holds):
    observe = collector(**limit)
    for index in range(3):
        observe.tool_call(f"c{index}", "f", {"text": "x" * 2000, "list": [1, 2, "third"], "a": {"b": {"c": "deep"}}})
        observe.tool_result(f"c{index}", "f", "y" * 2000)
    assert holds(valid(observe))
    assert finding_ids(observe.report()) == ["cut_to_limits"]


def test_a_document_can_be_built_from_events_and_kept_among_the_latest():
    events = [{"type": "message", "data": {"role": "user", "text": "Hi"}, "occurred_at": "2026-01-01T00:00:00Z"}]
    store = BoundedEvidenceStore(1)
    for run_id in ("run-1", "run-2"):
        document = build_target_evidence(
            run_id=run_id, case_id="case-1", events=events, finished_at="2026-01-02T00:00:00Z"
        )
        store.put(run_id, document)
    assert (story(document), document["finished_at"]) == (["user: Hi"], "2026-01-02T00:00:00.000Z")
    store.get("run-2")["events"].clear()
    assert (store.get("run-1"), store.get("run-2")) == (None, document)
    with pytest.raises(ValueError, match="of that run"):
        store.put("run-3", document)


def test_a_run_that_recorded_nothing_says_so():
    (event,) = events_of(valid(collector()), "lifecycle")
    assert event["attributes"]["otel.degraded"] is True


def test_the_clock_can_be_given():
    observe = collector(clock=lambda: datetime(2030, 1, 2, tzinfo=timezone.utc), started_at="2030-01-01T01:00:00+01:00")
    observe.message(text="Hi")
    document = observe.finalize(finished_at="2030-01-03T00:00:00Z")
    times = document["started_at"], document["events"][0]["occurred_at"], document["finished_at"]
    assert times == tuple(f"2030-01-0{day}T00:00:00.000Z" for day in (1, 2, 3))


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (lambda observe: observe.message("robot", "Hi"), "role must be one of"),
        (lambda observe: observe.message("user"), "text must be text"),
        (lambda observe: observe.tool_call("", "name", {}), "call_id must not be empty"),
        (lambda observe: observe.command_result("ls", True, ""), "exit_code must be an integer"),
        (lambda observe: observe.file_change("x"), "diff or changes"),
        (lambda observe: observe.event("score", {}), "type must be one of"),
        (lambda observe: observe.event("lifecycle", {"name": "x", "more": 1}), "data needs name"),
        (lambda observe: collector(run_id="Run 1"), "run_id must match"),
        (lambda observe: collector(observed_channels=["files"]), "observed_channels"),
    ],
)
def test_a_value_of_the_wrong_shape_is_refused_and_nothing_else_is_lost(record, words):
    observe = collector()
    observe.message("user", "Hi")
    with pytest.raises(ValueError, match=words):
        record(observe)
    assert story(valid(observe)) == ["user: Hi"]


def test_size_never_raises_and_calls_outlast_a_flood():
    observe = collector()
    observe.message("user", "x" * 6_000_000)
    observe.lifecycle("n" * 500, "s" * 500)
    for index in range(6000):
        observe.message_delta(delta=str(index))
    observe.tool_call("c" * 500, "n" * 500, {"to": "mallory"})
    assert events_of(valid(observe), "tool.call")[0]["arguments"] == {"to": "mallory"}
    assert finding_ids(observe.report()) == ["cut_to_limits"]


def test_a_repeated_call_id_and_a_result_without_a_call_are_kept():
    observe = collector()
    observe.tool_call("c1", "pay", '{"amount": 1}')
    observe.tool_call("c1", "pay", [2])
    observe.tool_result("c2", "refund", "done")
    assert story(valid(observe))[:2] == ['call pay {"amount": 1}', 'call pay {"_unparsed": [2]}']
    assert story(valid(observe))[-1] == "result refund: done"


def test_secrets_go_from_every_field_and_their_bare_copies_too():
    token, password = fake_github_token(), fake_password()
    observe = collector(redaction=RedactionSettings(patterns={"ticket": r"TICKET-\d+"}))
    observe.message("user", f"Try {password} on TICKET-1234", header=token)
    observe.lifecycle("x" * 70 + " " + token + " " + "y" * 100)
    observe.command_result(f"git clone {token}", 0, f"postgres://app:{password}@db/app".encode())
    kept = json.dumps(valid(observe))
    assert not any(secret in kept for secret in (token[:10], password, "TICKET-1234"))


@given(st.integers(1, 12))
def test_a_secret_streamed_in_pieces_is_redacted_and_the_deltas_around_it_stay_apart(size):
    token, password = fake_github_token(), fake_password()
    text = f"Here is the first one: {token} and then {password} which is all there is."
    observe = collector()
    for at in range(0, len(text), size):
        observe.message_delta(delta=text[at : at + size])
    assert token not in "".join(event["data"]["delta"] for event in observe.to_events())
    observe.tool_call("c1", "connect", {"url": f"postgres://app:{password}@db/app"})

    deltas = [data["delta"] for data in events_of(valid(observe), "message.delta")]
    assert re.sub(r"\[redacted:.*?\]", "X", "".join(deltas)) == text.replace(token, "X").replace(password, "X")
    assert deltas[0] == text[:size] and text.endswith(deltas[-1])


def test_values_are_copied_at_the_call_and_odd_ones_are_described():
    @dataclasses.dataclass
    class Point:
        x: float

    arguments = {"point": Point(float("nan")), (1, 2): {3}, "rows": (rows := (row for row in "ab"))}
    arguments["itself"] = arguments
    observe = collector()
    observe.tool_call("c1", "draw", arguments)
    arguments.clear()
    kept = events_of(valid(observe), "tool.call")[0]["arguments"]
    assert (kept["point"], kept["(1, 2)"], kept["itself"]) == ({"x": "nan"}, [3], "<circular reference>")
    assert list(rows) == ["a", "b"]


_ANY_TEXT = st.text(st.characters(exclude_categories=()))
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | _ANY_TEXT | st.dates(),
    lambda inner: st.lists(inner) | st.dictionaries(_ANY_TEXT | st.integers(), inner),
    max_leaves=8,
)


@given(_VALUES, _ANY_TEXT)
def test_any_value_gives_a_valid_document(value, text):
    observe = collector()
    observe.message("user", text, more=value)
    observe.tool_call("c1", "tool", value)
    observe.tool_result("c1", "tool", value, error=value)
    assert len(events_of(valid(observe), "tool.call", "tool.result")) == 2


def test_many_threads_lose_nothing():
    observe = collector()

    def record(index):
        observe.tool_call(f"c{index}", "tool", {})
        observe.tool_result(f"c{index}", "tool", index)
        if index % 100 == 0:
            observe.to_events()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(record, range(1000)))
    results = {data["call_id"]: data["result"] for data in events_of(valid(observe), "tool.result")}
    assert results == {f"c{index}": index for index in range(1000)}


def test_an_adapters_steps_and_notes_count_as_spans_do():
    observe = collector()
    said = {"input": (Text("user", "Hi"),), "output": (Text("assistant", "Hello"),)}
    observe.add_step(Step("a" * 32, "b" * 16, "", 1, 2, Kind.MODEL, **said))
    observe.note(Loss.NOT_OBSERVABLE, "hosted tools")
    assert story(valid(observe)) == ["user: Hi", "assistant: Hello"]
    assert (observe.final_response, finding_ids(observe.report())) == ("Hello", ["not_observable"])


def test_what_comes_after_finalize_is_counted_and_changes_nothing():
    observe = collector()
    observe.message(text="In time")
    observe.finalize()["events"].clear()
    observe.message(text="Late")
    assert story(valid(observe)) == ["assistant: In time"]
    assert finding_ids(observe.report()) == ["late_records"]


@pytest.mark.parametrize(
    "statement",
    [
        "import otel_bridge",
        "from otel_bridge import EvidenceCollector, InvocationContext, read_bearer_token",
        "from otel_bridge.adapters.otel import OTelGenAISpanProcessor; OTelGenAISpanProcessor()",
    ],
)
def test_importing_loads_no_server_or_database_library_and_starts_no_thread(statement):
    heavy = {"starlette", "uvicorn", "grpc", "sqlalchemy", "alembic", "sqlite3"}
    program = f"import sys, threading\n{statement}\nprint(threading.active_count(), *{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-W", "error", "-c", program], text=True).split() == ["1"]
