import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.model.steps import Loss, Note, notice
from otel_bridge.questions.run_filter import RunFilter
from otel_bridge.store import Store, StoreError
from otel_bridge.store.retention import stored_bytes
from otel_bridge.store.scoping import now_ms
from tests.store.runs import batches_of, count, in_url, listed, with_call
from tests.support import corpus
from tests.support.disk import everything_stored
from tests.support.evidence import converted, finding_ids, store_exports, story
from tests.support.telemetry import Trace, assistant, fake_password, traces_body, user


@pytest.fixture
def store(location):
    with Store(location) as store:
        yield store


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


def test_the_store_and_a_conversion_give_the_same_evidence_of_every_capture():
    with Store(None) as store:
        for number, name in enumerate(corpus.CAPTURES):
            exports = corpus.load(name).exports
            store_exports(store, exports, f"run-{number}")
            for run_id, run in converted(exports, f"run-{number}", store.key).items():
                assert store.read(run_id) == (run.document, run.report), name
                store.delete(run_id)


@pytest.mark.parametrize("names_the_run", [True, False])
def test_a_late_record_revives_no_deleted_run_and_is_not_kept(store, location, names_the_run):
    trace = with_call("run-1")
    store.reserve("run-1", "owner")
    store_exports(store, trace.exports())
    store.seal("run-1")
    store.delete("run-1")
    trace.tool(2, "pay", "c2", {}, "came too late")
    store_exports(store, with_call("run-1", "came too late").exports() if names_the_run else [])
    store_exports(store, [("traces", traces_body([span for span in trace.spans if "pay" in span[1].name]))])
    assert (store.read("run-1"), listed(store), store.standing("run-1")[0]) == (None, [], "deleted")
    assert b"too late" not in everything_stored(store, location)
    assert (listed(store), store.retain(None, 1)) == ([], 0)


def test_retention_counts_each_run_once_and_leaves_nothing(store):
    for number in range(5):
        trace = with_call(f"run-{number}")
        # A child that comes before the span that names its run belongs, for a while, to the trace's default run.
        store_exports(store, [("traces", traces_body([span])) for span in sorted(trace.spans, key=is_root)])
    assert store.retain(None, 1) == 5
    assert [count(store, table) for table in ("runs", "chunks", "links", "members", "scopes")] == [0] * 5


def is_root(scoped_span):
    return not scoped_span[1].parent_span_id


def test_runs_that_share_a_trace_are_read_sealed_and_deleted_apart(store, location):
    shared = Trace()
    with Store(location) as replica:
        for number in range(12):
            shared.spans.clear()
            top = shared.span("case", 1, 5, {"aibeat.run_id": f"run-{number}"})
            shared.chat(2, [user("shared words")], assistant(f"only {number}."), parent=top)
            store_exports((store, replica)[number % 2], [("traces", traces_body(shared.spans))])
            assert story(store.read(f"run-{number}")[0])[-1] == f"assistant: only {number}."
            store.seal(f"run-{number}")
        assert "late_records" not in finding_ids(store.report("run-3"))
        replica.keep_newest(2)
    assert listed(store) == ["run-11", "run-10"]
    assert story(store.run("run-10").document) == ["user: shared words", "assistant: only 10."]
    assert b"only 3." not in everything_stored(store, location)


def test_an_orphan_that_came_with_one_root_is_still_found_after_a_second(store):
    first, second = Trace("run-1"), Trace("run-2")
    first.tool(2, "send", "c1", {}, "ok", parent=second.span("never sent", 1, 5))
    second.root.trace_id = first.id
    exports = [("traces", traces_body(spans)) for spans in (first.spans, second.spans[:1])]
    store_exports(store, exports)
    assert sorted(listed(store)) == sorted(converted(exports)) and len(listed(store)) == 3


def test_a_write_that_fails_leaves_nothing_that_the_next_one_builds_on(store, monkeypatch):
    trace = Trace("run-1")
    trace.chat(1, [user("one")], assistant("two"))
    trace.chat(2, [user("one"), assistant("two"), user("three")], assistant("four"))
    exports = [("traces", traces_body([span])) for span in sorted(trace.spans, key=is_root, reverse=True)]
    store_exports(store, exports[:1])
    with monkeypatch.context() as failing, pytest.raises(ZeroDivisionError):
        failing.setattr("otel_bridge.store.scoping.ScopeChanges.ensure_swept", lambda *arguments: 1 / 0)
        store.write(batches_of(store, exports[1]))
    store_exports(store, exports[2:] + exports[1:2])
    document, report = store.read("run-1")
    assert (len(story(document)), finding_ids(report)) == (4, [])


def test_a_run_whose_only_export_was_refused_has_the_time_of_its_arrival(store):
    store.write([Batch("run-1", [notice(Note(Loss.REFUSED, "too large"), run_id="run-1", case_id="case-7")])])
    [summary] = store.list_runs(RunFilter(since="2020", case_id="case-7")).runs
    assert summary["started_at"] == summary["received_at"]


def test_a_run_and_its_case_are_found_by_the_names_that_their_telemetry_gave(store):
    trace = Trace(root=False)
    trace.tool(1, "read", "c1", {}, "ok")
    names = {"aibeat.run_id": "Run 1", "aibeat.case_id": "user_task_1"}
    store_exports(store, [("traces", traces_body(trace.spans, names))])
    [summary] = store.list_runs(RunFilter(case_id="user_task_1")).runs
    assert store.read("Run 1")[0]["run_id"] == summary["run_id"] and store.delete("Run 1")


def test_a_sign_out_holds_on_every_replica_until_it_would_have_expired(store, location):
    store.sign_outs.add("expired", now_ms() - 1)
    store.sign_outs.add("ended", now_ms() + 60_000)
    with Store(location) as replica:
        assert [replica.sign_outs.has(name) for name in ("expired", "ended", "other")] == [False, True, False]


@pytest.mark.parametrize("url", ["postgresql://app:a@b@host/db", "postgresql://app:hunter2/db", "postgres:hunter2"])
def test_a_malformed_url_is_refused_without_quoting_it(url):
    with pytest.raises(StoreError, match="must be postgresql://USER"):
        Store(url)


def test_a_quick_document_is_the_usual_one_and_is_only_given_for_a_small_run(store):
    outputs = {"run-small": "ok", "run-large": "ok " * 100_000, "run-secret": in_url(fake_password())}
    for run_id, output in outputs.items():
        store_exports(store, with_call(run_id, output).exports())

    quick = store.document("run-small") if store.database.dialect == "sqlite" else None
    assert [store.quick_document(run_id) for run_id in (*outputs, "run-unknown")] == [quick, None, None, None]
