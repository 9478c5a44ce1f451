from otel_bridge.store import Store
from otel_bridge.store.loading import StoredRun
from otel_bridge.store.owners import ownership
from tests.support.evidence import finding_ids


def test_a_cut_off_run_that_cannot_be_assembled_stops_no_start_and_no_other_seal(tmp_path, monkeypatch, caplog):
    assemble = StoredRun.assemble

    def fail_for_the_first(stored, *options):
        if stored.head.run_id == "run-1":
            raise RecursionError
        return assemble(stored, *options)

    monkeypatch.setattr(StoredRun, "assemble", fail_for_the_first)
    with Store(tmp_path) as store:
        assert store.reserve("run-1", "gone") and store.reserve("run-2", "gone")
        with ownership(store, tmp_path):
            assert list(store.unsealed()) == ["run-1"] and "could not seal run-1" in caplog.text
            assert "interrupted" in finding_ids(store.report("run-2"))
