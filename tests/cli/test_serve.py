import multiprocessing
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from otel_bridge.config import ConfigError, load_config
from otel_bridge.server.bridge import Bridge
from tests.support.evidence import story
from tests.support.server import ANY_PORT, cli, serve_process
from tests.support.telemetry import fake_password

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_agent.py"


def test_the_printed_variables_lead_an_agent_to_its_evidence_and_sigterm_exits_cleanly(tmp_path):
    with serve_process(tmp_path / "data") as bridge:
        printed = bridge.log.read_text()
        variables = dict(re.findall(r"export (\w+)=(\S+)", printed))
        for _ in range(2):
            subprocess.run([sys.executable, EXAMPLE], env=os.environ | variables, check=True, timeout=60)
        first, _second = bridge.get("/v1/runs").json()["runs"]
        document = bridge.evidence(first["run_id"])
    assert str(tmp_path / "data" / "token") in printed and bridge.token not in printed
    assert len(story(document)) == 10
    assert "It logs in with [redacted:" in story(document)[7]
    assert (bridge.process.returncode, bridge.log.read_text()) == (0, printed)


def test_an_error_at_start_up_ends_the_workers(tmp_path):
    settings = {"exporters.evidence.data_dir": tmp_path, "service.workers": 2}
    (tmp_path / "token").write_text(token := fake_password())
    settings["target"] = {"command": {"args": ["true"], "env": {"KEY": token}}}
    before = set(multiprocessing.active_children())
    with pytest.raises(ConfigError, match="must not be given"), Bridge(load_config(None, settings)).running():
        pass
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("flag", ["--otlp-grpc", "--otlp-http", "--api"])
def test_a_port_in_use_is_one_line(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        flags = dict.fromkeys(["--otlp-grpc", "--otlp-http", "--api"], ANY_PORT) | {flag: address}
        outcome = cli("serve", "--data-dir", tmp_path, *(word for pair in flags.items() for word in pair))
    assert (outcome.returncode, outcome.stderr) == (1, f"Error: can't listen on {address}: address already in use\n")
