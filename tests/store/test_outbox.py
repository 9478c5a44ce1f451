import json

import pytest

from otel_bridge.config import load_config
from otel_bridge.otlp import Export
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.store import Store
from otel_bridge.store.outbox import Queue
from otel_bridge.store.tidying import Tidier
from tests.store.runs import count, in_url, listed, with_call
from tests.support.disk import everything_stored
from tests.support.telemetry import Trace, fake_password, logs_body, traces_body, user

FRESH, RETRIES = Queue("traces", of_retries=False), Queue("traces", of_retries=True)


@pytest.fixture
def store(location):
    with Store(location) as store:
        yield store


def send(store, *traces):
    """Each as another replica would, so that none knows the secrets of the one before."""
    for trace in traces:
        take(store, Export("traces", traces_body(trace.spans)))


def take(store, export):
    ingest = Ingest(load_config(None, {"exporters.otlp.endpoint": "http://localhost:1"}), store, "t" * 30)
    assert not ingest.take([export])[0].fault


def plain_log(line, *, has_trace):
    """Of run-1, in a trace of which no span has arrived, or in none."""
    trace = Trace()
    log = trace.log(trace.root, "", line)
    if not has_trace:
        log.trace_id = log.span_id = b""
    return Export("logs", logs_body([log]), False, "run-1")


def lease(store, queue, delay_ms=0):
    return store.outbox.lease(queue, delay_ms, 60_000, 1 << 20)


def test_a_part_is_leased_once_after_its_delay_and_retried_apart_from_new_ones(store):
    send(store, Trace(), Trace(), Trace())
    assert lease(store, FRESH, delay_ms=60_000) == []
    parts = lease(store, FRESH)
    assert (len(parts), lease(store, FRESH), lease(store, RETRIES)) == (3, [], [])
    store.outbox.retry_in_halves(parts, 0)
    send(store, Trace())
    assert (lease(store, RETRIES), lease(store, RETRIES), len(lease(store, FRESH))) == (parts[:1], parts[1:], 1)


def test_a_part_shows_no_bare_copy_while_its_sweep_is_pending(store, monkeypatch):
    monkeypatch.setattr(Tidier, "wake", lambda self: None)
    password, bare, source = fake_password(), Trace("run-1"), Trace("run-1")
    bare.tool(1, "post", "c1", {"body": password}, "ok")
    source.tool(2, "read", "c2", {}, f"postgres://app:{password}@db.example")
    send(store, bare, source)
    bodies = [part.body for part in lease(store, FRESH)]
    assert [(password.encode() in body, b"[redacted:" in body) for body in bodies] == [(False, True)] * 2


@pytest.mark.parametrize("has_trace", [True, False])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("given_away_in", ["span", "log"])
def test_a_plain_log_shares_its_runs_secrets(tmp_path, has_trace, order, given_away_in):
    password = fake_password()
    source = Export(*with_call("run-1", in_url(password)).exports()[0])
    if given_away_in == "log":
        source = plain_log(in_url(password), has_trace=True)
    with Store(tmp_path) as store:
        for export in [plain_log(f"it is {password}", has_trace=has_trace), source][::order]:
            take(store, export)
        sent = b"".join(part.body for part in lease(store, Queue("logs", of_retries=False)))
        assert b"it is [redacted:" in sent and password.encode() not in everything_stored(store, tmp_path)
        assert listed(store) == ["run-1"] * (given_away_in == "span")


def test_a_log_that_is_stored_by_its_session_is_swept_for_the_sessions_secrets(store):
    password = fake_password()
    for line in (f"it is {password}", in_url(password)):
        trace = Trace()
        attributes = {"session.id": "s1", "gen_ai.input.messages": json.dumps([user(line)])}
        log = trace.log(trace.root, "gen_ai.client.inference.operation.details", None, attributes)
        log.trace_id = log.span_id = b""
        take(store, Export("logs", logs_body([log])))
    sent = b"".join(part.body for part in lease(store, Queue("logs", of_retries=False)))
    assert listed(store) == ["run-s1"] and b"it is [redacted:" in sent and password.encode() not in sent


@pytest.mark.parametrize("has_trace", [True, False])
def test_deleting_a_run_removes_its_plain_logs(store, has_trace):
    take(store, plain_log("a line", has_trace=has_trace))
    send(store, with_call("run-1"))
    assert store.delete("run-1")
    assert [count(store, table) for table in ("outbox", "links", "members", "runs", "scopes")] == [0] * 5


def test_trimming_drops_the_oldest_and_a_damaged_row_has_no_body(store):
    send(store, *(traces := [Trace() for _ in range(3)]))
    assert (store.outbox.trim(store.outbox.size()), store.outbox.trim(store.outbox.size() - 1)) == (0, 1)
    with store.database.write() as connection:
        connection.execute("UPDATE outbox SET body = ? WHERE trace = ?", b"cut", traces[1].id.hex())
    leased = [(part.trace, bool(part.body)) for part in lease(store, FRESH)]
    assert leased == [(traces[1].id.hex(), False), (traces[2].id.hex(), True)]
