import json
import resource

import psutil
import pytest

from otel_bridge.store import Store
from tests.support.disk import rows_and_files
from tests.support.evidence import story
from tests.support.load import Load
from tests.support.server import cli, running_bridge, serve_process, wait_for
from tests.support.telemetry import Trace, fake_github_token, fake_password, traces_body


def config_file(tmp_path, location=None, workers=1):
    evidence = {"database_url": location} if isinstance(location, str) else {}
    (path := tmp_path / "config.yaml").write_text(
        json.dumps({"exporters": {"evidence": evidence}, "service": {"workers": workers}})
    )
    return "--config", path


def one_call(run_id, output="ok"):
    trace = Trace(run_id)
    trace.tool(1, "read", "c1", {}, output)
    return trace.exports()[0]


def test_kill_9_under_load_loses_no_span_and_no_sweep(tmp_path, location):
    load = Load()
    for goal in (10, 20):
        with serve_process(tmp_path / "data", *config_file(tmp_path, location)) as bridge, load.on(bridge):
            wait_for(lambda goal=goal: len(load.acknowledged) >= goal)
            bridge.process.kill()
    with serve_process(tmp_path / "data", *config_file(tmp_path, location)) as bridge:
        assert load.faults(bridge) == (0, 0, 0)
    with Store(location, read_only=True) as store:
        assert not load.leaks(rows_and_files(store, location))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_store_that_cannot_grow_asks_for_retries_and_then_recovers(tmp_path):
    large = one_call("run-2", " ".join(fake_password() for _ in range(30_000)))
    with serve_process(tmp_path / "data") as bridge:
        bridge.send([one_call("run-1")])
        resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
        refused = bridge.export(*large)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert story(bridge.evidence("run-1")) and len(bridge.get("/v1/runs").json()["runs"]) == 1
        resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        bridge.send([large])
        assert len(story(bridge.evidence("run-2"))) == 2


def test_a_database_restart_asks_for_retries_and_then_recovers(tmp_path, postgres):
    with running_bridge(tmp_path, {"exporters.evidence.database_url": postgres.new_database()}) as bridge:
        bridge.send([one_call("run-1")])
        postgres.stop()
        try:
            answers = bridge.export(*one_call("run-2")), bridge.get("/v1/evidence/run-1")
        finally:
            postgres.start()
        assert [(answer.status_code, answer.headers["retry-after"]) for answer in answers] == [(503, "1")] * 2
        bridge.send([one_call("run-2")])
        assert story(bridge.evidence("run-1")) == story(bridge.evidence("run-2"))


def test_a_run_spread_over_two_replicas_gives_the_document_that_one_would(tmp_path, postgres):
    password, trace = fake_password(), Trace("run-1")
    for number in range(12):
        output = f"postgres://app:{password}@db.example" if number == 6 else f"{number} {password}"
        trace.tool(number + 1, "read", f"c{number}", {}, output)
    settings = {"exporters.evidence.database_url": postgres.new_database()}
    with running_bridge(tmp_path / "a", settings) as first, running_bridge(tmp_path / "b", settings) as second:
        first.send(trace.exports())
        by_one = first.evidence("run-1")
        second.bridge.store.delete("run-1")
        for number, span in enumerate(trace.spans[::-1]):
            (first, second)[number % 2].send([("traces", traces_body([span]))])
        assert first.evidence("run-1") == second.evidence("run-1") == by_one
    assert password not in json.dumps(by_one)


def test_workers_share_one_export_replace_a_dead_worker_and_end_with_the_bridge(tmp_path):
    traces = [Trace(f"run-{number}") for number in range(20)]
    for trace in traces:
        trace.tool(1, "read", "c1", {}, "words " * 2000 + fake_github_token())
    export = ("traces", traces_body([span for trace in traces for span in trace.spans]))
    with serve_process(tmp_path / "data", *config_file(tmp_path, workers=2)) as bridge:
        bridge.send([export])
        metrics = bridge.get("/metrics").text
        assert 'accepted_records_total{signal="traces"} 40.0' in metrics and "redacted_items_total 20.0" in metrics
        server = psutil.Process(bridge.process.pid)
        [worker] = [child for child in server.children() if "spawn_main" in " ".join(child.cmdline())]
        worker.kill()
        wait_for(lambda: bridge.export(*export).is_success, 60)
        assert [run["calls"] for run in bridge.get("/v1/runs").json()["runs"]] == [1] * 20
        children = server.children()
        bridge.process.kill()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))


def test_retention_deletes_in_the_background(tmp_path):
    with running_bridge(tmp_path, {"exporters.evidence.retention.max_age": "200ms"}) as bridge:
        bridge.send([one_call("run-1")])
        wait_for(lambda: "otel_bridge_expired_runs_total 1.0" in bridge.get("/metrics").text)
        assert bridge.get("/v1/evidence/run-1").status_code == 404


def test_backup_and_delete_work_beside_a_running_bridge(bridge, tmp_path):
    bridge.send([one_call("run-1"), one_call("run-2")])
    document, place = bridge.get("/v1/evidence/run-1").content, ("--data-dir", tmp_path / "data")
    assert cli("backup", tmp_path / "copy", *place).returncode == 0
    assert "File exists" in cli("backup", tmp_path / "copy", *place).stderr
    outcome = cli("delete", "run-1", "run-3", *place)
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (
        1,
        "Deleted run-1.\n",
        "Error: no such run: 'run-3'\n",
    )
    assert [run["run_id"] for run in bridge.get("/v1/runs").json()["runs"]] == ["run-2"]
    with Store(tmp_path / "copy") as copy:
        assert copy.document("run-1") == document
