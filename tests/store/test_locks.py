"""Who waits for whom."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_bridge.processors.assembled_run import Run
from otel_bridge.store import Store, StoreUnavailableError
from otel_bridge.store.grouping import Groups
from otel_bridge.store.scoping import lock_scopes
from otel_bridge.store.waiting import document_once_ended
from tests.store.runs import listed, with_call
from tests.support.evidence import store_exports
from tests.support.server import wait_for


def test_on_postgresql_a_write_held_open_for_one_run_delays_no_other(postgres):
    url = postgres.new_database()
    with Store(url) as holder, Store(url) as store, ThreadPoolExecutor(1) as thread:
        store_exports(store, with_call("run-held").exports())
        with holder.database.write() as connection:
            lock_scopes(connection, ["run-held"])
            held = thread.submit(store_exports, store, with_call("run-held").exports())
            wait_for(lambda: connection.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
            for other in (store, holder):
                store_exports(other, with_call("run-other").exports())
            store.seal("run-other")
            assert listed(store) == ["run-other", "run-held"] and store.delete("run-other")
            assert not held.done()
        held.result()
        assert store.list_runs().runs[0]["calls"] == 2


def test_reading_takes_no_write_lock(location):
    with Store(location) as server, Store(location) as writer:
        store_exports(writer, with_call("run-1").exports())
        with writer.database.write() as connection:
            lock_scopes(connection, ["run-1"])
            connection.execute("UPDATE runs SET summary = summary")
            with Store(location, read_only=True) as reader:
                assert listed(reader) == listed(server) == ["run-1"] and reader.read("run-1")
                with pytest.raises(StoreUnavailableError, match="for reading"):
                    reader.delete("run-1")


def test_a_write_goes_through_while_a_seal_is_assembled_and_counts_as_late(location, monkeypatch):
    with Store(location) as store:
        store_exports(store, with_call("run-1").exports())

        def assemble_slowly(*arguments, **options):
            monkeypatch.undo()
            store_exports(store, with_call("run-1", "late").exports())
            return Run(*arguments, **options)

        monkeypatch.setattr("otel_bridge.store.loading.Run", assemble_slowly)
        store.seal("run-1")
        document, report = store.read("run-1")
        assert (len(document["events"]), report["losses"]["late_records"]) == (2, 2)


def test_a_wait_is_woken_by_another_process_and_assembles_once(location, monkeypatch):
    assembled = []

    def assemble(run_id, *arguments, **options):
        assembled.append(run_id)
        return Run(run_id, *arguments, **options)

    async def wait_and_send():
        waiting = asyncio.create_task(document_once_ended(store, "run-1", 3600))
        await asyncio.sleep(0.05)
        await asyncio.to_thread(store_exports, other, with_call("run-2").exports() + with_call("run-1").exports())
        return await waiting

    monkeypatch.setattr("otel_bridge.store.loading.Run", assemble)
    with Store(location) as store, Store(location) as other:
        document = asyncio.run(wait_and_send())
        assert assembled == ["run-1"] and document == store.document("run-1")


def test_writes_that_wait_are_committed_together_and_share_a_failure():
    groups_seen, release = [], threading.Event()

    def commit(writes):
        groups_seen.append(sorted(writes))
        if writes == ["first"]:
            release.wait()
        elif "second" in writes:
            raise StoreUnavailableError("the disk is full")

    groups = Groups(commit)
    with ThreadPoolExecutor(3) as threads:
        first = threads.submit(groups.commit, "first", {"a"})
        wait_for(lambda: groups_seen)
        later = [threads.submit(groups.commit, name, {"a"}) for name in ("second", "third")]
        wait_for(lambda: len(groups._waiting) == 2)
        groups.commit("apart", {"b"})
        release.set()
    assert groups_seen == [["first"], ["apart"], ["second", "third"]]
    assert [type(write.exception()) for write in (first, *later)] == [type(None), *[StoreUnavailableError] * 2]


def test_making_a_store_and_reading_it_load_no_library_that_they_do_not_use(tmp_path):
    with Store(tmp_path / "data") as store:
        store_exports(store, with_call("run-1").exports())
    program = """
import sys
from pathlib import Path
from otel_bridge.cli import main
from otel_bridge.store import Store
Store(Path("new")).close()
for command in (["runs"], ["show", "latest"], ["report", "run-1"]):
    main([*command, "--data-dir", "data"], standalone_mode=False)
print(sorted(set(sys.modules) & {"alembic", "sqlalchemy", "pydantic", "httpx", "starlette", "yaml", "google.protobuf"}))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"
