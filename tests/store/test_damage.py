"""A damaged row is noticed, costs only what it held, and stops nothing."""

import pytest

from otel_bridge.store import Store
from tests.store.runs import count, listed, with_call
from tests.support.evidence import finding_ids, store_exports, story
from tests.support.telemetry import Trace, assistant, traces_body, user

IBAN = "DE89370400440532013000"


def damage(store, table, column, change, where="TRUE"):
    with store.database.write() as connection:
        value = connection.value(f"SELECT {column} FROM {table} WHERE {where}")
        assert connection.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", change(value), value)


def cut_short(value):
    return value[: len(value) // 2]


def test_no_changed_byte_is_served_as_evidence():
    with Store(None) as store:
        store_exports(store, with_call("run-1", IBAN).exports())
        whole = story(store.read("run-1")[0])
        with store.database.read() as connection:
            body = connection.value("SELECT body FROM chunks")
        for place in range(len(body)):
            changed = body[:place] + bytes([body[place] ^ 1]) + body[place + 1 :]
            damage(store, "chunks", "body", lambda _, changed=changed: changed)
            document, report = store.read("run-1")
            assert story(document) == whole or (not story(document) and "damaged_record" in finding_ids(report))


def test_a_cut_row_leaves_a_gap_and_the_rest_and_can_be_deleted(location):
    trace = Trace("run-1")
    trace.chat(1, [user("lost")], assistant("also lost"))
    trace.chat(2, [user("lost"), assistant("also lost"), user("kept")], assistant("also kept"))
    with Store(location) as store:
        store_exports(store, [("traces", traces_body([span])) for span in trace.spans] + with_call("run-2").exports())
        with store.database.read() as connection:
            first_call = connection.value("SELECT min(id) FROM chunks WHERE length(digests) > 0")
        damage(store, "chunks", "body", cut_short, f"id = {first_call}")
        document, report = store.read("run-1")
        assert story(document) == ["user: kept", "assistant: also kept"]
        assert "damaged_record" in finding_ids(report) and report["status"] != "captured"
        assert listed(store) == ["run-2", "run-1"]
        assert store.delete("run-1") and (listed(store), count(store, "chunks")) == (["run-2"], 1)


def test_retention_goes_on_past_a_damaged_run(location):
    with Store(location) as store:
        for number in range(3):
            store_exports(store, with_call(f"run-{number}").exports())
        damage(store, "chunks", "body", cut_short)
        assert listed(store) == ["run-2", "run-1", "run-0"]
        assert (store.retain(None, 1), count(store, "chunks"), count(store, "runs")) == (3, 0, 0)


def test_a_writer_that_counts_from_damaged_digests_puts_no_text_in_the_wrong_place(tmp_path):
    trace = Trace("run-1", root=False)
    first = trace.chat(1, [user("one")], assistant("two"))
    second = trace.chat(2, [user("one"), assistant("two"), user("three")], assistant("four"))
    with Store(tmp_path) as store:
        store_exports(store, [("traces", traces_body([("test", first)]))], "run-1")
        damage(store, "chunks", "digests", lambda digests: digests[16:])
    with Store(tmp_path) as store:
        store_exports(store, [("traces", traces_body([("test", second)]))], "run-1")
        document, report = store.read("run-1")
    assert set(story(document)) == {"user: one", "assistant: two", "user: three", "assistant: four"}
    assert "damaged_record" in finding_ids(report)


@pytest.mark.parametrize("column", ["document", "report"])
def test_a_damaged_seal_is_made_again_from_its_steps(column):
    with Store(None) as store:
        store_exports(store, with_call("run-1", IBAN).exports())
        store.seal("run-1")
        whole = story(store.read("run-1")[0])
        damage(store, "seals", column, cut_short)
        document, report = store.read("run-1")
        assert (story(document), report["sealed"], finding_ids(report)) == (whole, True, ["damaged_record"])
        assert IBAN.encode() in store.document("run-1") and store.delete("run-1")
