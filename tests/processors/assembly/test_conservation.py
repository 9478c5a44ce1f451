"""The law: every text and argument value in any record is in the uncut events, read or marked as unread."""

import itertools
import json
import random
import re

import pytest

from otel_bridge.otlp import Export, decode
from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.processors.reading import plans
from otel_bridge.processors.reading.dialects import DIALECTS, NUMBERED_DIALECTS
from otel_bridge.redaction import Redactor
from tests.support.corpus import CAPTURES, load
from tests.support.evidence import KEY, converted
from tests.support.telemetry import Trace, assistant, call, message, result, user

MARKER = re.compile(r"mk[A-Z][A-Za-z]+\d*")
REDACTOR = Redactor(key=KEY)
WITH_CONTENT = [name for name in CAPTURES if "nocontent" not in name]


def markers_in(run):
    return set(MARKER.findall(json.dumps(run.events)))


def tangled_trace(rng):
    """Spans of every kind that share ids, times and parents, so that each matching rule gets it wrong somewhere."""
    trace, count = Trace(), itertools.count()
    texts = []

    def words():
        if not texts or rng.random() < 0.6:
            texts.append(f"mkWord{next(count):04d}")
            return texts[-1]
        return rng.choice(texts)

    def an_id():
        return rng.choice(["c1", "c2", None])

    def a_call():
        return call(an_id(), rng.choice(["pay", "read"]), **{rng.choice(["to", "note"]): words()})

    def a_message():
        makers = [
            lambda: user(words()),
            lambda: message("system", words()),
            lambda: assistant(words()),
            lambda: assistant(a_call()),
            lambda: result(an_id(), words()),
        ]
        return rng.choice(makers)()

    history, spans = [], [None]
    for _ in range(rng.randint(2, 9)):
        start, kind = rng.randint(1, 4), rng.choice(["chat", "chat", "tool", "tool", "agent", "log", "other"])
        place = {"parent": rng.choice(spans), "scope": rng.choice(["a", "b", "otel_bridge.model_proxy"])}
        place["error"] = words() if rng.random() < 0.15 else None
        end = start + rng.choice([0.5, 3])
        if kind == "chat":
            history = history[rng.choice([0, 0, 1]) :] + [a_message() for _ in range(rng.randint(0, 3))]
            reply = assistant(*(rng.choice([words, a_call])() for _ in range(rng.randint(1, 2))))
            span = trace.chat(start, history, reply, end=end, response_id=rng.choice(["r1", "r2", None]), **place)
            history = [*history, reply]
        elif kind == "tool":
            more = {"mcp.method.name": "tools/call"} if rng.random() < 0.3 else None
            name = rng.choice(["pay", "read"])
            span = trace.tool(start, name, an_id(), {"to": words()}, words(), end=end, more=more, **place)
        elif kind == "agent":
            content = {"system": words(), "history": [a_message()], "answer": words()}
            span = trace.agent(start, end, rng.choice(["one", "two"]), **content, **place)
        elif kind == "log":
            name = rng.choice(["gen_ai.user.message", "gen_ai.choice", "acme.note"])
            trace.log(rng.choice(spans) or trace.root, name, {"content": words()}, observed=start)
            continue
        else:
            span = trace.span("step", start, end, {"acme.got": json.dumps({"rows": [{"a": words()}]})}, **place)
        spans.append(span)
    return trace


@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_no_wrong_match_loses_a_text_or_an_argument(first_seed):
    for seed in range(first_seed, first_seed + 100):
        exports = tangled_trace(random.Random(seed)).exports()
        sent = {found.decode() for _, body in exports for found in re.findall(rb"mkWord\d{4}", body)}
        run = converted(exports, "run-test")["run-test"]
        assert sent - markers_in(run) == set(), f"seed {seed}"


def records_of(capture):
    return [record for export in capture.exports for record in decode(Export(*export, "run-test"))]


def run_from(records):
    return Run("run-test", [step for batch in BatchReader(REDACTOR).read(records) for step in batch.steps])


def assert_nothing_is_lost(changed, whole):
    events = json.dumps(changed.events)
    assert [marker for marker in markers_in(whole) if marker not in events] == []
    # Nor is the user told to instrument an agent whose content arrived.
    assert {"no_telemetry", "no_genai_spans"}.isdisjoint(finding.id for finding in changed.findings)


@pytest.mark.parametrize("name", WITH_CONTENT)
def test_a_capture_with_its_keys_renamed_loses_nothing(name):
    capture, rng = load(name), random.Random(name)
    share, names = rng.choice([0.3, 1]), {}

    def renamed(key):
        return names.setdefault(key, f"acme.k{len(names)}" if rng.random() < share else key)

    records = records_of(capture)
    for holder in [*records, *(event for record in records for event in record.events)]:
        holder.attributes = {renamed(key): value for key, value in holder.attributes.items()}
    assert_nothing_is_lost(run_from(records), run_from(records_of(capture)))


@pytest.fixture
def switch_off(monkeypatch):
    def off(dialect):
        for name, dialects in (("DIALECTS", DIALECTS), ("NUMBERED_DIALECTS", NUMBERED_DIALECTS)):
            monkeypatch.setattr(plans, name, tuple(each for each in dialects if each is not dialect))
        monkeypatch.setattr(plans, "_MARKERS", frozenset().union(*(each.MARKERS for each in plans.DIALECTS)))
        monkeypatch.setattr(plans, "_plans", {})
        plans._dialects_with.cache_clear()

    yield off
    plans._dialects_with.cache_clear()


@pytest.fixture(scope="module")
def captures():
    return [load(name) for name in WITH_CONTENT]


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.__name__.rpartition(".")[2])
def test_with_a_dialect_switched_off_nothing_is_lost(dialect, captures, switch_off):
    marks = [marker.encode() for marker in dialect.MARKERS]
    theirs = [capture for capture in captures if any(mark in capture.telemetry for mark in marks)]
    if not theirs:
        pytest.skip("no capture is in this dialect")
    chosen = random.Random(dialect.NAME).sample(theirs, min(3, len(theirs)))
    wholes = [run_from(records_of(capture)) for capture in chosen]
    switch_off(dialect)
    for capture, whole in zip(chosen, wholes, strict=True):
        assert_nothing_is_lost(run_from(records_of(capture)), whole)
