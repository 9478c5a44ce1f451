import pytest

from otel_bridge.config import load_config
from otel_bridge.otlp import Export
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.store import Store
from otel_bridge.store.outbox import Queue
from otel_bridge.store.tidying import Tidier
from tests.support.telemetry import Trace, fake_password, traces_body

FRESH, RETRIES = Queue("traces", of_retries=False), Queue("traces", of_retries=True)


@pytest.fixture
def store(location):
    with Store(location) as store:
        yield store


def send(store, *traces):
    """Each as another replica would, so that none knows the secrets of the one before."""
    for trace in traces:
        ingest = Ingest(load_config(None, {"exporters.otlp.endpoint": "http://localhost:1"}), store, "t" * 30)
        assert not ingest.take([Export("traces", traces_body(trace.spans))])[0].fault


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


def test_trimming_drops_the_oldest_and_a_damaged_row_has_no_body(store):
    send(store, *(traces := [Trace() for _ in range(3)]))
    assert (store.outbox.trim(store.outbox.size()), store.outbox.trim(store.outbox.size() - 1)) == (0, 1)
    with store.database.write() as connection:
        connection.execute("UPDATE outbox SET body = ? WHERE trace = ?", b"cut", traces[1].id.hex())
    leased = [(part.trace, bool(part.body)) for part in lease(store, FRESH)]
    assert leased == [(traces[1].id.hex(), False), (traces[2].id.hex(), True)]
