import socket
import threading
import time

import pytest
from click.testing import CliRunner

from otel_bridge import create_target_server
from otel_bridge.cli import main
from tests.support.telemetry import fake_password
from tests.target.agents.targets import BRIEF, http_server, http_target
from tests.verification.plain_target import GUARDS, plain_target

TOKEN = fake_password()


@pytest.fixture
def verify(tmp_path):
    def verify(url, *options, token=TOKEN):
        (tmp_path / "given-token").write_text(f"{token}\r\n")
        done = CliRunner().invoke(main, ["verify", url, "--token-file", str(tmp_path / "given-token"), *options])
        assert token not in done.output
        done.outcomes = {line.split()[1]: line.split()[0] for line in done.output.splitlines()[:-1] if line}
        done.failed = [name for name, outcome in done.outcomes.items() if outcome == "FAIL"]
        return done

    return verify


def test_a_target_that_is_not_ours_passes_every_check(verify):
    with plain_target(TOKEN) as url:
        done = verify(url, "--failing-input", "fail")
    assert done.exit_code == 0, done.output
    assert done.outcomes == dict.fromkeys({"health", *GUARDS.values()}, "PASS")


@pytest.mark.parametrize("guard", GUARDS)
def test_a_target_with_one_guard_taken_out_fails_that_check_alone(verify, guard):
    with plain_target(TOKEN, without=guard) as url:
        done = verify(url, *(("--failing-input", "fail") if guard != "reuse" else ()))
    assert (done.exit_code, done.failed) == (1, [GUARDS[guard]]), done.output


def test_the_gateway_passes_every_check_and_its_agent_runs_only_as_often_as_promised(verify, tmp_path):
    def answer(request):
        return (500, "") if request.text == "fail" else "Hello."

    with http_target(tmp_path, answer, max_concurrent_runs=2, wait=BRIEF) as target:
        done = verify(target.api_url, "--failing-input", "fail", token=target.token)
    assert set(done.outcomes.values()) == {"PASS"}, done.output
    assert "no_telemetry" in done.output
    assert len(target.agent.requests) == 1 + 3 + 1


@pytest.mark.parametrize("evidence", [True, False])
def test_a_python_target_passes_at_either_level(verify, evidence):
    def invoke(context):
        time.sleep(0.3)
        return {"final_response": "Hello."}

    server = create_target_server(target_id="target-a", auth=TOKEN, invoke=invoke, port=0, evidence=evidence)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        done = verify(f"http://127.0.0.1:{server.server_address[1]}/")
    finally:
        server.shutdown()
        server.server_close()
    assert (done.exit_code, done.outcomes["evidence"]) == (0, "PASS"), done.output


def test_a_wrong_token_is_named_and_ends_the_walk(verify):
    with plain_target(TOKEN) as url:
        done = verify(url, token=fake_password())
    assert (done.exit_code, done.outcomes) == (1, {"health": "PASS", "invocation": "FAIL"})
    assert "refuses this token" in done.output


def test_an_address_where_nothing_listens_fails_at_once(verify):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = verify(f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert (done.exit_code, done.outcomes) == (1, {"health": "FAIL"})


@pytest.mark.parametrize("reply", ["<html>", [], {"status": "\x1b[2J\nPASS", "error": {"code": "\x1b[2J"}}])
def test_a_server_that_is_no_target_fails_in_printable_lines(verify, reply):
    with http_server(lambda request: reply) as server:
        done = verify(server.url)
    assert isinstance(done.exception, SystemExit) and done.exit_code == 1
    assert "PASS" not in done.outcomes.values() and "\x1b" not in done.output


def test_an_address_without_its_scheme_is_refused(verify):
    done = verify("127.0.0.1:1")
    assert done.exit_code == 1 and "such as http://" in done.output
