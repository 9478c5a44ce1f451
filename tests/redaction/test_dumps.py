"""Secrets in what `xxd`, `hexdump` and `od` print."""

import json
import shutil
import subprocess

import pytest

from otel_bridge.redaction import Sweeper, placeholders
from tests.redaction.fakes import KEY, fill, learn, redact

SECRET = "Zq7" + fill("<c20>").translate(str.maketrans("0123456789", "QWERTYUIOP"))
COMMANDS = ["xxd", "xxd -g1", "hexdump -C", "od -c", "od -A x -t x1z"]


def dumped(command, text):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command}")
    return subprocess.run(command.split(), input=text, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("carry", [str, json.dumps])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_dump_loses_the_secret_in_every_column_and_nothing_else(command, carry, is_named):
    """Two dumps that differ only in the secret come out the same, but for the fingerprint."""
    results = []
    for secret in (SECRET, SECRET[::-1]):
        dump = carry(dumped(command, f"user: app\n{'password' if is_named else 'greeting'}: {secret}\nport: 5432\n"))
        result = redact(dump) if is_named else Sweeper(KEY, learn({"password": secret})).text(dump)
        [fingerprint] = {fingerprint for _, fingerprint in placeholders(result)}
        assert placeholders(redact(f"password={secret}")) == [("password", fingerprint)]
        results.append(result.replace(fingerprint, ""))
    assert results[0] == results[1]
    assert results[0].startswith(dump[:40])
