import pytest

from otel_bridge.config import load_config
from otel_bridge.otlp import Export, UndecodableError, decode
from otel_bridge.receiver.ingest import SMALL_BYTES, Ingest
from otel_bridge.receiver.workers import Dealer, Workers
from otel_bridge.store import Store
from tests.support.evidence import story
from tests.support.telemetry import Trace, as_json, fake_password, traces_body

TOKEN = "t" * 30


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


def one_call(run_id, arguments=None, output="ok"):
    trace = Trace(run_id)
    trace.tool(1, "read", "c1", arguments or {}, output)
    return trace


def test_a_bad_export_costs_the_others_in_its_commit_nothing(store):
    good = Export(*one_call("run-1").exports()[0])
    outcomes = Ingest(load_config(), store, TOKEN).take([Export("traces", b"\xff"), good])
    assert isinstance(outcomes[0].fault, UndecodableError) and (outcomes[1].accepted, outcomes[1].fault) == (2, None)
    assert story(store.read("run-1")[0]) == ["call read {}", "result read: ok"]


def test_records_made_in_process_are_stored_without_the_secrets_that_came_with_them(store):
    key = fake_password()
    records = decode(Export(*one_call("run-1", {"note": key}).exports()[0]))
    outcome = Ingest(load_config(), store, TOKEN).take_records(records, [key])
    document = store.document("run-1")
    assert outcome.named_runs == {"run-1"} and b"[redacted:" in document and key.encode() not in document


def test_workers_store_all_of_a_large_export_in_either_encoding_and_also_a_damaged_one(tmp_path, store):
    config = load_config(None, {"exporters.evidence.data_dir": tmp_path, "service.workers": 2})

    def large(name):
        traces = [one_call(f"run-{name}-{number}", output="BAD " * (SMALL_BYTES // 16)) for number in range(4)]
        return traces_body([span for trace in traces for span in trace.spans])

    exports = {
        "protobuf": Export("traces", large("protobuf")),
        "json": Export("traces", as_json("traces", large("json")), True),
        "damaged": Export("traces", as_json("traces", large("damaged")).replace(b"BAD", b"\xff", 1), True),
    }
    workers = Workers(config, Ingest(config, store, TOKEN), TOKEN)
    try:
        for name, export in exports.items():
            [outcome] = workers.take([export])
            assert (outcome.accepted, outcome.fault) == (8, None)
            assert [len(story(store.read(f"run-{name}-{number}")[0])) for number in range(4)] == [2] * 4
        assert isinstance(workers.take([Export("traces", b"\xff" * SMALL_BYTES)])[0].fault, UndecodableError)
    finally:
        workers.close()


def test_traces_are_dealt_whole_and_evenly_and_stay_where_they_are_known():
    dealer = Dealer(2)
    first = dict(zip("aaabbbcd", dealer.deal(list("aaabbbcd")), strict=True))
    assert first["a"] != first["b"] and first["c"] != first["d"]
    assert dealer.deal(list("dcba")) == [first[trace] for trace in "dcba"]
    neighbours = [trace for trace, worker in first.items() if worker == 0]
    assert sorted(dealer.deal(neighbours)) == [0, 1]
