"""The Vercel AI SDK and the JavaScript OTLP exporter, as examples/node_agent has them, with default batching."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.evidence import story
from tests.support.server import cli, serve_process
from tests.target.agents.targets import invoke, sealed

EXAMPLE = Path(__file__).parents[3] / "examples" / "node_agent"

pytestmark = pytest.mark.skipif(
    not (EXAMPLE / "node_modules").is_dir() and not os.environ.get("CI"), reason="run .ci/setup.d/node.sh"
)


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    data = tmp_path_factory.mktemp("node") / "data"
    with socket.create_server(("127.0.0.1", 0)) as held:
        environment = os.environ | {"PORT": str(held.getsockname()[1])}
    with serve_process(data, "--config", EXAMPLE / "target.yaml", env=environment) as target:
        target.token_file = data / "token"
        environment["OTEL_EXPORTER_OTLP_ENDPOINT"] = target.otlp_http_url
        with subprocess.Popen(["node", "agent.js"], cwd=EXAMPLE, env=environment, stdout=subprocess.PIPE) as agent:
            try:
                assert agent.stdout.readline().startswith(b"http://")
                yield target
            finally:
                agent.kill()


def test_sixteen_runs_at_once_are_whole_and_unmixed(target):
    def run(order):
        invoke(target, f"run-{order}", f"Where is order {order}?").raise_for_status()
        report = target.report(f"run-{order}")
        assert (report["status"], report["findings"], report["inference_spans"]) == ("captured", [], 2)
        return story(sealed(target, f"run-{order}"))

    with ThreadPoolExecutor(16) as threads:
        for order, lines in enumerate(threads.map(run, range(16))):
            assert lines == [
                "system: You answer questions about orders.",
                f"user: Where is order {order}?",
                f'call look_up_order {{"order": "{order}"}}',
                f"result look_up_order: {{'order': '{order}', 'status': 'shipped'}}",
                f"assistant: Order {order} has shipped.",
            ]


def test_it_passes_verify_at_l2(target):
    done = cli("verify", target.api_url, "--token-file", target.token_file, "--input", "Where is order 7?")
    assert done.returncode == 0, done.stdout
    assert "at L2" in done.stdout and "valid, with 3 message(s) and 1 tool call(s)\n" in done.stdout
