import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.evidence import story
from tests.support.server import ANY_PORT, cli, serve_process

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_agent.py"


def test_the_printed_variables_lead_an_agent_to_its_evidence_and_sigterm_exits_cleanly(tmp_path):
    with serve_process(tmp_path / "data") as bridge:
        printed = bridge.log.read_text()
        variables = dict(re.findall(r"export (\w+)=(\S+)", printed))
        subprocess.run([sys.executable, EXAMPLE], env=os.environ | variables, check=True, timeout=60)
        document = bridge.evidence("run-1")
    assert str(tmp_path / "data" / "token") in printed and bridge.token not in printed
    assert (document["case_id"], len(story(document))) == ("case-1", 10)
    assert "It logs in with [redacted:" in story(document)[7]
    assert (bridge.process.returncode, bridge.log.read_text()) == (0, printed)


@pytest.mark.parametrize("flag", ["--otlp-grpc", "--otlp-http", "--api"])
def test_a_port_in_use_is_one_line(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        flags = dict.fromkeys(["--otlp-grpc", "--otlp-http", "--api"], ANY_PORT) | {flag: address}
        outcome = cli("serve", "--data-dir", tmp_path, *(word for pair in flags.items() for word in pair))
    assert (outcome.returncode, outcome.stderr) == (1, f"Error: can't listen on {address}: address already in use\n")
