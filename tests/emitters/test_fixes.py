"""Real emitters, live against the scripted model and a real bridge."""

import re
import sys

import pytest

from otel_bridge.processors.reading.emitters import capture_environment
from tests.corpus.script import Comparison, stages
from tests.emitters.record import play
from tests.support.scripted_model import SCENARIOS
from tests.support.server import cli, running_bridge

pytest.importorskip("opentelemetry.instrumentation.genai.openai")

CONTENT_OFF = {
    "anthropic-client": {},
    "openinference-openai": {"OPENINFERENCE_HIDE_INPUTS": "true", "OPENINFERENCE_HIDE_OUTPUT_TEXT": "true"},
    # The value that older releases want captures nothing in this one.
    "otel-genai-openai": {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"},
    "openllmetry-anthropic": {"TRACELOOP_TRACE_CONTENT": "false"},
}


@pytest.fixture
def run(tmp_path):
    with running_bridge(tmp_path / "data") as client:

        def run(run_id, emitter, settings):
            """Plays the streamed three-turn scenario, and gives the run's report and document."""
            settings = settings | {"OTEL_EXPORTER_OTLP_HEADERS": f"x-aibeat-run-id={run_id}"}
            play(sys.executable, emitter, "refund", client.otlp_http_url, settings)
            return client.report(run_id), client.evidence(run_id)

        yield run


def assert_whole(report, document):
    scenario = SCENARIOS["refund"]
    sent = " ".join(f"{fact['marker']} {fact.get('id')}" for stage in stages(scenario) for fact in stage).encode()
    meta = {"content": True, "unmarked_errors": ["call_ref_3"]}
    assert report["status"] == "captured"
    assert Comparison(scenario, meta, sent, document).run(report) == []


@pytest.mark.parametrize("emitter", CONTENT_OFF)
def test_the_fix_as_printed_turns_the_status_to_captured(run, emitter, tmp_path):
    report, _ = run("run-off", emitter, CONTENT_OFF[emitter])
    assert report["status"] in ("missing", "partial")
    printed = cli("report", "run-off", "--data-dir", tmp_path / "data").stdout
    fix = dict(re.findall(r"\b([A-Z][A-Z_]+)=(\w+)", printed))
    assert fix
    assert_whole(*run("run-fixed", emitter, CONTENT_OFF[emitter] | fix))


@pytest.mark.parametrize("emitter", CONTENT_OFF)
def test_the_launchers_environment_switches_content_on(run, emitter):
    assert_whole(*run("run-launched", emitter, CONTENT_OFF[emitter] | capture_environment()))
