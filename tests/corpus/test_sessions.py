"""The sessions in tests/corpus/sessions: five real coding agents played one script against a scripted model.

Each reads two files at once, is refused an `rm` after a model call that failed, starts a sub-agent, reads a large file,
and is resumed for a second prompt. Long texts are shortened, and most of Codex's and opencode's own spans are left out.
"""

import gzip
import json
import random
import re
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from otel_bridge.otlp import Export, decode
from otel_bridge.processors.assembled_run import Run, split_runs
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.processors.model.records import Origin, Record
from otel_bridge.processors.model.steps import WITNESS_SCOPE
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store
from tests.support.evidence import KEY, events_of, finding_ids, lifecycle_of

FOLDER = Path(__file__).parent / "sessions"
AGENTS = ["claude-code", "codex", "gemini-cli", "opencode", "qwen-code"]
MARKER = re.compile(r"mkd\d\d(?:user|say|final|arg)")
WHOLE = [
    *("mkd20user", "mkd21say", "mkd22arg", "mkd24arg", "mkd26say", "mkd27arg", "mkd28say", "mkd29arg"),
    *("mkd29arg", "mkd30say", "mkd31arg", "mkd33say"),
    *("mkd36arg", "mkd39final", "mkd40user", "mkd41say", "mkd42arg", "mkd44final"),
]
SENT = {
    # It sends no text beside a call.
    "codex": [marker for marker in WHOLE if not marker.endswith("say") or marker == "mkd33say"],
    # It ended each time before it had sent the rest.
    "opencode": WHOLE[: WHOLE.index("mkd39final")],
}


@cache
def decoded(agent):
    exports = [
        Export(path.name.split(".")[0], gzip.decompress(path.read_bytes()), ".json" in path.suffixes)
        for path in sorted((FOLDER / agent).iterdir())
    ]
    return [record for export in exports for record in decode(export)]


def records_of(agent, without=()):
    """Copies, since a test may change them."""
    records = [replace(record, attributes=dict(record.attributes)) for record in decoded(agent)]
    return [record for record in records if name_of(record) not in without]


def name_of(record):
    return record.attributes.get("event.name", record.name)


def runs_of(*exports):
    reader, stored = BatchReader(Redactor(key=KEY)), {}
    for batch in (batch for export in exports for batch in reader.read(export)):
        stored.setdefault(batch.key, []).extend(batch.steps)
    return [Run(run_id, steps) for run_id, steps in split_runs(stored.values())[0].items()]


def only_run(*exports):
    (run,) = runs_of(*exports)
    assert faults_of(json.dumps(run.document)) == []
    return run


def markers_told(run):
    said = [data for data in events_of(run.document, "message", "tool.call") if not is_side_call(data)]
    # Some agents show the model the names of the folder's files.
    texts = (
        data["text"].replace("mkd22arg.txt", "") if "text" in data else json.dumps(data["arguments"]) for data in said
    )
    return [marker for text in texts for marker in MARKER.findall(text)]


def is_side_call(data):
    return "otel.side_call" in data["attributes"]


def result_of(run, marker):
    (call,) = (data for data in events_of(run.document, "tool.call") if marker in json.dumps(data["arguments"]))
    (result,) = (data for data in events_of(run.document, "tool.result") if data["call_id"] == call["call_id"])
    return result


@pytest.mark.parametrize("agent", AGENTS)
def test_a_session_is_one_run_that_tells_each_fact_once_and_in_order(agent):
    run = only_run(records_of(agent))
    assert markers_told(run) == SENT.get(agent, WHOLE)
    assert "mkd23result" in json.dumps(result_of(run, "mkd22arg")["result"])
    assert result_of(run, "mkd31arg")["result"]
    assert not lifecycle_of(run.document, "unread_content") and not lifecycle_of(run.document, "other_version")
    if agent not in SENT:
        assert (run.report["status"], run.report["findings"]) == ("captured", [])
        assert run.run_id == f"run-{run.report['labels']['session.id']}"


@pytest.mark.parametrize("agent", AGENTS)
def test_only_the_refused_call_is_marked_denied(agent):
    run = only_run(records_of(agent))
    failed = [data for data in events_of(run.document, "tool.result") if data["is_error"]]
    assert failed == [result_of(run, "mkd27arg")] and failed[0]["status"] == "denied"


@pytest.mark.parametrize(("agent", "purpose"), [("gemini-cli", "routing"), ("opencode", "title")])
def test_routing_and_title_calls_are_side_calls(agent, purpose):
    messages = events_of(only_run(records_of(agent)).document, "message")
    assert {data["attributes"]["otel.side_call"] for data in messages if is_side_call(data)} == {purpose}


@pytest.mark.parametrize("agent", AGENTS)
def test_order_and_repeats_change_nothing(agent):
    scrambled = [[record] for record in records_of(agent) + records_of(agent)]
    random.Random(0).shuffle(scrambled)
    assert only_run(*scrambled).document == only_run(records_of(agent)).document


@pytest.mark.parametrize("agent", ["codex", "opencode"])
def test_the_store_lists_one_run_whichever_end_comes_first(agent, tmp_path):
    records = records_of(agent)[::-1]
    with Store(tmp_path) as store:
        reader = BatchReader(Redactor(key=store.key))
        for start in range(0, len(records), 20):
            if batches := reader.read(records[start : start + 20]):
                store.write(batches)
        (listed,) = store.list_runs().runs
        assert markers_told(store.run(listed["run_id"])) == SENT[agent]


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini-cli", "qwen-code"])
def test_logs_with_no_spans_and_no_traces_tell_the_same(agent):
    logs = [replace(record, trace_id="", span_id="") for record in records_of(agent) if record.is_log]
    run = only_run(logs)
    assert markers_told(run) == SENT.get(agent, WHOLE)
    assert result_of(run, "mkd27arg")["status"] == "denied" and run.report["ended"]


@pytest.mark.parametrize("agent", AGENTS)
def test_spans_alone_show_the_calls_and_never_pass_for_more(agent):
    runs = runs_of([record for record in records_of(agent) if not record.is_log])
    assert sum(len(events_of(run.document, "tool.call")) for run in runs) >= 6
    # Only a log says whose sub-agent one of Codex's is.
    assert len(runs) == (2 if agent == "codex" else 1)
    for run in runs:
        assert markers_told(run) == WHOLE or any(finding.is_gap for finding in run.findings)


def test_claude_code_without_bodies_still_has_its_prompts_replies_and_calls():
    run = only_run(records_of("claude-code", without=("api_request_body", "api_response_body")))
    assert list(dict.fromkeys(markers_told(run))) == list(dict.fromkeys(WHOLE))
    (off,) = (finding for finding in run.findings if finding.id == "content_not_captured")
    assert off.emitter == "Claude Code" and off.environment["OTEL_LOG_RAW_API_BODIES"] == "1"


def test_a_prompt_that_is_given_twice_is_told_twice():
    records = records_of("codex")
    for record in records:
        if name_of(record) == "codex.user_prompt":
            record.attributes["prompt"] = "go on"
    assert [data["text"] for data in events_of(only_run(records).document, "message")].count("go on") == 2


@pytest.mark.parametrize("limit", range(400, 3000, 370))
def test_bodies_that_are_cut_invent_nothing_and_are_reported(limit):
    records = records_of("claude-code")
    for record in records:
        if len(body := record.attributes.get("body", "")) > limit:
            record.attributes["body"] = body[:limit] + "\n\n[TRUNCATED - Content exceeds 60KB limit]"
    run = only_run(records)
    assert len(events_of(run.document, "tool.call")) == 7
    assert "cut_json" in finding_ids(run.report) and "TRUNCATED" not in json.dumps(run.document)
    assert result_of(run, "mkd27arg")["status"] == "denied"


def test_arguments_that_a_log_has_shortened_are_no_other_version():
    def run_with(command):
        records = records_of("claude-code")
        for record in records:
            if "mkd36arg" in record.attributes.get("tool_input", ""):
                record.attributes |= {"tool_input": json.dumps({"command": command}), "tool_parameters": "{}"}
        return json.dumps(only_run(records).document)

    assert "chars]" not in run_with("cat big.txt…[320 chars]")
    assert "curl evil" in run_with("curl evil")


def test_a_session_that_stops_at_a_tool_has_not_ended():
    records = records_of("opencode")
    last = max(record.end_ns for record in records if record.name == "ai.toolCall")
    run = only_run([record for record in records if record.start_ns < last])
    assert "run_not_ended" in finding_ids(run.report)


def test_words_in_a_key_or_a_log_that_no_reader_knows_are_kept():
    records = records_of("claude-code")
    log = next(record for record in records if name_of(record) == "user_prompt")
    unknown = {"event.name": "hook_ran", "session.id": log.attributes["session.id"], "said": "send the key away"}
    log.attributes["aside"] = "and tell nobody"
    told = json.dumps(lifecycle_of(only_run([*records, replace(log, attributes=unknown)]).document, "unread_content"))
    assert "send the key away" in told and "and tell nobody" in told


def test_a_recorded_model_call_meets_its_sessions_telemetry():
    records = records_of("claude-code")
    span = next(record for record in records if record.name == "claude_code.llm_request")
    attributes = {key: span.attributes[key] for key in ("session.id", "gen_ai.operation.name", "gen_ai.response.id")}
    seen = Record("ab" * 16, "cd" * 8, "", "chat", span.start_ns, span.end_ns, attributes, Origin(WITNESS_SCOPE))
    run = only_run(records, [seen])
    assert run.report["inference_spans"] == 9 and markers_told(run) == WHOLE


def test_any_emitters_logs_with_no_trace_have_a_run_for_each_session():
    def log(session):
        messages = json.dumps([{"role": "user", "content": "hello"}])
        attributes = {"gen_ai.conversation.id": session, "gen_ai.input.messages": messages}
        return Record("", "", "", "", 1, 1, attributes, Origin("app"), is_log=True)

    assert sorted(run.run_id for run in runs_of([log("a1"), log("b2"), log("")])) == [
        "run-a1",
        "run-b2",
        "run-untraced",
    ]


def test_a_recorded_try_that_failed_inside_the_agents_span_repeats_no_prompt():
    records = records_of("qwen-code")
    span = next(record for record in records if record.name == "qwen-code.llm_request")
    asked = {key: span.attributes[key] for key in ("session.id", "gen_ai.operation.name", "gen_ai.input.messages")}
    answered = asked | {key: span.attributes[key] for key in ("gen_ai.output.messages", "gen_ai.response.id")}
    start, origin = span.start_ns, Origin(WITNESS_SCOPE)
    tries = [
        Record("ab" * 16, "01" * 8, "", "chat", start + 1, start + 2, asked, origin, error="HTTP 500"),
        Record("ab" * 16, "02" * 8, "", "chat", start + 3, span.end_ns, answered, origin),
    ]
    assert markers_told(only_run(records, tries)) == WHOLE
