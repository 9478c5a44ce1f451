import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_bridge.store import RunFilter, Store, StoreError
from otel_bridge.store.retention import stored_bytes
from tests.support.disk import everything_stored
from tests.support.evidence import finding_ids, store_exports, story
from tests.support.telemetry import Trace, assistant, fake_password, traces_body, user


@pytest.fixture
def store(location):
    with Store(location) as store:
        yield store


def count(store, table):
    with store.database.read() as connection:
        return connection.value(f"SELECT count(*) FROM {table}")


def with_call(run_id, output="ok"):
    trace = Trace(run_id)
    trace.tool(1, "read\0", "c1", {}, output)
    return trace


def listed(store):
    return [summary["run_id"] for summary in store.list_runs().runs]


def test_a_store_from_a_newer_release_is_refused(store, location):
    with store.database.write() as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer"):
        Store(location)


def test_stores_opened_at_once_share_one_key_and_give_an_id_once(location):
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(Store, [location] * 4))
        taken = list(pool.map(lambda store: store.reserve("run-1", "owner"), stores * 3))
    assert (len({store.key for store in stores}), sum(taken)) == (1, 1)
    for store in stores:
        store.close()


def test_a_retry_adds_no_row_and_repeated_history_is_stored_once(store):
    trace, history = Trace("run-1"), []
    for turn in range(30):
        history.append(user(fake_password() * 2 + "".join(fake_password() for _ in range(40))))
        trace.chat(turn + 1, history, assistant("ok"))
        history.append(assistant("ok"))
    exports = [("traces", traces_body([span])) for span in trace.spans]
    store_exports(store, exports * 2)
    with store.database.read() as connection:
        assert stored_bytes(connection) < 2 * len(json.dumps(history))
    assert (count(store, "chunks"), len(story(store.read("run-1")[0]))) == (31, 60)


def test_a_sealed_document_changes_only_to_mask_a_secret(store, location):
    password = fake_password()
    trace = with_call("run-1", f"it is {password}")
    store_exports(store, trace.exports())
    store.seal("run-1")
    sealed = store.document("run-1")
    store_exports(store, trace.exports())
    assert (store.document("run-1"), store.report("run-1")["findings"]) == (sealed, [])
    trace.tool(2, "late", "c2", {}, f"mysql://app:{password}@db.example")
    store_exports(store, trace.exports())
    document, report = store.read("run-1")
    assert len(document["events"]) == 2 and story(document)[1].startswith("result read\0: it is [redacted:")
    assert (report["sealed"], report["losses"]["late_records"], finding_ids(report)) == (True, 1, ["late_records"])
    assert (len(store.run("run-1").events), len(store.run("run-1", late=True).events)) == (2, 4)
    assert password.encode() not in everything_stored(store, location)


def test_deleting_a_run_leaves_nothing_of_it_and_all_of_a_run_in_the_same_trace(store, location):
    shared = Trace()
    for name in ("gone", "kept"):
        top = shared.span("case", 1, 5, {"aibeat.run_id": f"run-{name}"})
        shared.chat(2, [user("shared words")], assistant(f"only-{name}"), parent=top)
    store_exports(store, [("traces", traces_body([span])) for span in shared.spans[::-1]])
    kept = store.document("run-kept")
    assert store.delete("run-gone") and not store.delete("run-gone")
    assert (store.document("run-kept"), listed(store)) == (kept, ["run-kept"])
    assert b"only-gone" not in everything_stored(store, location)
    assert store.delete("run-kept") and (count(store, "chunks"), count(store, "runs")) == (0, 0)


def test_a_deleted_runs_id_stays_used_and_a_running_one_is_not_deleted(store):
    store.reserve("run-1", "owner")
    store_exports(store, with_call("run-1").exports())
    with pytest.raises(StoreError, match="still running"):
        store.delete("run-1")
    assert store.retain(1e-9, 1) == 0
    store.seal("run-1")
    assert store.delete("run-1")
    assert (store.document("run-1"), listed(store), store.reserve("run-1", "owner")) == (None, [], False)


def test_retention_counts_from_arrival_and_takes_the_oldest_first(store):
    for number in range(5):
        store_exports(store, with_call(f"run-{number}").exports())
    assert store.retain(3600, None) == 0
    with store.database.write() as connection:
        connection.execute(
            "UPDATE scopes SET last_arrival_ms = 1 WHERE id = (SELECT scope FROM runs WHERE run_id = 'run-2')"
        )
        size = stored_bytes(connection)
    assert (store.retain(3600, None), listed(store)) == (1, ["run-4", "run-3", "run-1", "run-0"])
    assert (store.retain(None, size // 2), listed(store)) == (2, ["run-4", "run-3"])


def test_the_list_follows_a_run_as_it_changes(store):
    trace = with_call("run-1")
    store_exports(store, trace.exports())
    assert (store.refresh_summaries(10), store.refresh_summaries(10)) == (1, 0)
    trace.tool(2, "pay", "c2", error="no")
    store_exports(store, trace.exports())
    [summary] = store.list_runs(RunFilter(tool="pay")).runs
    assert (summary["calls"], summary["errors"], summary["status"]) == (2, 1, "partial")
    assert len(store.list_runs(RunFilter(tool="read\0")).runs) == 1


def test_a_damaged_run_stays_in_the_list_and_costs_no_other(store):
    store_exports(store, with_call("run-1").exports())
    with store.database.write() as connection:
        connection.execute("UPDATE chunks SET body = ?", b"damaged")
    store_exports(store, with_call("run-2").exports())
    assert [(run["run_id"], run["status"]) for run in store.list_runs().runs] == [
        ("run-2", "captured"),
        ("run-1", "unknown"),
    ]
