"""Small runs for the store's tests."""

import itertools

from otel_bridge.config import load_config
from otel_bridge.otlp import Export, decode
from otel_bridge.processors.masking.batches import BatchReader
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.redaction import Redactor
from tests.support.telemetry import Trace, fake_password

_calls = itertools.count()


def with_call(run_id, output="ok"):
    trace = Trace(run_id)
    trace.tool(1, "read\0", f"c{next(_calls)}", {}, output)
    return trace


def in_url(password):
    return f"mysql://app:{password}@db.example"


def batches_of(store, export):
    return BatchReader(Redactor(key=store.key)).read(decode(Export(*export, False)))


def forward(store, trace):
    """Stores it as a bridge that forwards does."""
    config = load_config(None, {"exporters.otlp.endpoint": "http://127.0.0.1:9"})
    outcomes = Ingest(config, store, fake_password()).take([Export(*export, False) for export in trace.exports()])
    assert not any(outcome.fault for outcome in outcomes)


def count(store, table):
    with store.database.read() as connection:
        return connection.value(f"SELECT count(*) FROM {table}")


def listed(store):
    return [summary["run_id"] for summary in store.list_runs().runs]
