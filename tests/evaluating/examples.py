"""Runs the programs of examples/evaluation, with no telemetry of their own."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.target import new_token

EXAMPLES = Path(__file__).parents[2] / "examples" / "evaluation"
CONTENT_OFF = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false"}


def run_program(folder, *command, variables=None):
    environment = os.environ | (variables or {})
    return subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True, timeout=170
    )


@contextmanager
def mail_target(folder, variables=None):
    """Gives the variables that lead to it."""
    (token_file := folder / "token").write_text(new_token())
    command = [sys.executable, EXAMPLES / "mail_agent.py", token_file, "0"]
    environment = os.environ | (variables or {})
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as target:
        try:
            yield {"AIBEAT_TARGET_URL": target.stdout.readline().strip(), "AIBEAT_TARGET_TOKEN_FILE": str(token_file)}
        finally:
            target.send_signal(signal.SIGTERM)
