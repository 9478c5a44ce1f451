"""Between learning a secret and rewriting the rows, nothing shows a bare copy, and nothing can lose the sweep."""

import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from otel_bridge.processors.model.contract import MAX_TEXT_CHARS
from otel_bridge.processors.model.evidence import faults_of
from otel_bridge.store import Store
from otel_bridge.store.tidying import Tidier
from tests.store.runs import batches_of, count, forward, in_url, with_call
from tests.support.disk import everything_stored, rows_and_files
from tests.support.evidence import converted, finding_ids, store_exports
from tests.support.server import wait_for
from tests.support.telemetry import Trace, assistant, fake_password, traces_body, user


@pytest.fixture
def unswept(monkeypatch):
    """No sweep starts by itself, as if the process died first. Undo it to start the next process."""
    monkeypatch.setattr(Tidier, "wake", lambda tidier: None)
    return monkeypatch


def test_no_read_shows_a_copy_before_the_sweep_and_the_next_start_does_it(location, unswept):
    password = fake_password()
    with Store(location) as store:
        for run_id in ("run-live", "run-sealed"):
            store_exports(store, with_call(run_id, f"it is {password}").exports())
        store.seal("run-sealed")
        for run_id in ("run-live", "run-sealed"):
            store_exports(store, with_call(run_id, in_url(password)).exports())
        assert password.encode() in rows_and_files(store, location)

    def shown(store):
        exported = []
        store.export_sealed(lambda run_id, document: exported.append(document.decode()))
        assert password not in str(exported)
        return [
            (store.read(run_id), store.document(run_id).decode(), store.run(run_id, late=True).events)
            for run_id in ("run-live", "run-sealed")
        ]

    with Store(location) as store:
        before = shown(store)
        assert "it is [redacted:" in str(before) and password not in str(before)
    unswept.undo()
    with Store(location) as store:
        wait_for(lambda: not count(store, "sweeps"))
        assert shown(store) == before
        assert password.encode() not in everything_stored(store, location)


def test_a_sweep_needs_no_read_and_no_exit(location):
    password = fake_password()
    with Store(location) as store:
        store_exports(store, with_call("run-1", password).exports() + with_call("run-1", in_url(password)).exports())
        wait_for(lambda: password.encode() not in rows_and_files(store, location))


def test_a_backup_taken_before_the_sweep_holds_no_copy(tmp_path, unswept):
    password = fake_password()
    with Store(tmp_path / "data") as store:
        store_exports(store, with_call("run-1", password).exports() + with_call("run-1", in_url(password)).exports())
        unswept.undo()
        store.back_up(tmp_path / "copy")
    with Store(tmp_path / "copy", read_only=True) as copy:
        assert password.encode() not in rows_and_files(copy, tmp_path / "copy")


def test_what_waits_to_be_forwarded_is_swept_even_if_its_run_has_expired(location, unswept):
    password = fake_password()
    with Store(location) as store:
        forward(store, with_call("run-1", f"it is {password}"))
        forward(store, with_call("run-1", in_url(password)))
        assert store.retain(None, 1) == 1
        assert (count(store, "outbox"), count(store, "chunks"), count(store, "scopes")) == (2, 0, 0)
        stored = everything_stored(store, location)
    assert b"it is [redacted:" in stored and password.encode() not in stored


def test_an_open_read_only_puts_off_the_emptying_of_the_log(tmp_path):
    password = fake_password()
    with Store(tmp_path) as store:
        store_exports(store, with_call("run-1", password).exports())
        with closing(sqlite3.connect(tmp_path / "evidence.db", isolation_level=None)) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM chunks")
            store_exports(store, with_call("run-1", in_url(password)).exports() + with_call("run-2").exports())
            store.settle()
            assert store.read("run-2") and not count(store, "sweeps")
        wait_for(lambda: password.encode() not in rows_and_files(store, tmp_path))


def test_a_sweep_that_makes_a_sealed_text_too_long_says_so(tmp_path):
    password, trace = fake_password()[:12], Trace("run-1")
    trace.chat(1, [user("go")], assistant(" ".join([password] * (MAX_TEXT_CHARS // 14))))
    with Store(tmp_path) as store:
        store_exports(store, trace.exports())
        store.seal("run-1")
        assert finding_ids(store.report("run-1")) == []
        store_exports(store, with_call("run-1", in_url(password)).exports())
        store.settle()
        document, report = store.read("run-1")
    assert "cut_to_limits" in finding_ids(report) and faults_of(json.dumps(document)) == []
    assert document["events"][-1]["data"]["name"] == "cut_to_limits"


def test_a_later_turn_knows_the_secrets_of_its_session_alone(location):
    password = fake_password()
    with Store(location) as store:
        for run_id, session, output in [
            ("run-1", "ours", in_url(password)),
            ("run-2", "theirs", password),
            ("run-3", "ours", password),
        ]:
            assert store.reserve(run_id, "owner", session=session)
            store_exports(store, with_call(run_id, output).exports())
            store.seal(run_id)
        assert [password.encode() in store.document(f"run-{turn}") for turn in (1, 2, 3)] == [False, True, False]
        assert [store.earlier_turns(f"run-{turn}") for turn in (1, 2, 3)] == [[], [], ["run-1"]]
        assert b"theirs" not in everything_stored(store, location)


@pytest.mark.parametrize("seed", range(3))
def test_any_order_on_any_replica_gives_what_a_conversion_gives(location, seed):
    """Runs and traces are linked at random, so scopes merge while secrets are learned and swept."""
    chance, passwords = random.Random(seed), [fake_password() for _ in range(4)]
    exports, number = [], 0
    for _ in range(8):
        trace = Trace()
        for run in chance.sample(range(8), chance.choice([1, 1, 2])):
            top = trace.span("case", 1, 90, {"aibeat.run_id": f"run-{run}"})
            for _ in range(2):
                number, password = number + 1, chance.choice(passwords)
                output = in_url(password) if chance.random() < 0.2 else f"{number} {password}"
                trace.tool(number + 1, "read", f"c{number}", {}, output, parent=top)
        exports += [("traces", traces_body([span])) for span in trace.spans]
    chance.shuffle(exports)
    with Store(location) as first, Store(location) as second, ThreadPoolExecutor(4) as threads:
        stores = [chance.choice([first, second]) for _ in exports]
        list(threads.map(lambda store, export: store.write(batches_of(store, export)), stores, exports))
        expected = {run_id: run.document for run_id, run in converted(exports, key=first.key).items()}
        assert {run_id: first.read(run_id)[0] for run_id in expected} == expected
        first.settle()
        assert {run["run_id"]: second.read(run["run_id"])[0] for run in second.list_runs().runs} == expected
