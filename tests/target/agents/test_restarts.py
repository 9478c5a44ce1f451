"""A run that the bridge's own end cuts off is sealed as interrupted; one that a live bridge is running is not."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from otel_bridge.web import listening
from tests.support.evidence import story
from tests.support.postgres import find_programs, running_postgres
from tests.support.server import running_bridge, serve_process, wait_for
from tests.support.telemetry import Trace, assistant, user
from tests.target.agents.targets import BRIEF, http_server, invoke, sealed


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    if request.param == "sqlite":
        yield None
    elif not find_spec("psycopg") or not (find_programs() or os.environ.get("CI")):
        pytest.skip("needs psycopg and PostgreSQL")
    else:
        with running_postgres() as server:
            yield server.new_database()


def test_a_start_seals_the_runs_of_a_killed_bridge_and_leaves_those_of_a_live_one(tmp_path, database_url):
    release, data = threading.Event(), tmp_path / "data"
    # Replicas on PostgreSQL share nothing else.
    other_data = tmp_path / "other" if database_url else data
    with http_server(lambda _: release.wait(120) and None) as agent, ThreadPoolExecutor(1) as threads:
        settings = {"target": {"http": agent.url, "wait": BRIEF}, "exporters.evidence.database_url": database_url}
        config = {"target": settings["target"], "exporters": {"evidence": {"database_url": database_url}}}
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        try:
            with serve_process(data, "--config", tmp_path / "config.yaml") as first:
                threads.submit(invoke, first)
                wait_for(lambda: agent.requests)
                trace = Trace("run-1")
                trace.chat(1, [user("tea")], assistant("Brewing."))
                first.send(trace.exports())
                with running_bridge(other_data, settings) as second:
                    assert not second.report("run-1")["sealed"]
                    assert invoke(second).status_code == 409
                first.process.kill()
        finally:
            release.set()
        with running_bridge(other_data, settings) as third:
            assert story(sealed(third)) == ["user: tea", "assistant: Brewing."]
            assert "the Target stopped before the run ended" in json.dumps(sealed(third))
            assert invoke(third).status_code == 409
    assert len(agent.requests) == 1


def test_a_run_that_outlasts_the_drain_is_sealed_on_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setattr(listening, "DRAIN_SECONDS", 0.2)
    release = threading.Event()
    with http_server(lambda _: release.wait(60) and None) as agent, ThreadPoolExecutor(1) as threads:
        with running_bridge(tmp_path, {"target": {"http": agent.url}}) as target:
            threads.submit(invoke, target)
            wait_for(lambda: agent.requests)
        release.set()
    with running_bridge(tmp_path) as reader:
        assert "the Target stopped before the run ended" in json.dumps(sealed(reader))
