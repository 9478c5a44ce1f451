"""A Target as its own process: the example, curl, Ctrl-C and a crash."""

import json
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from otel_bridge import create_target_server
from tests.support.evidence import finding_ids, story
from tests.support.server import wait_for
from tests.support.target import PATH, Evaluator, error_of, invocation, new_token

ROOT = Path(__file__).parents[2]
HANGS = """
import sys, threading
from otel_bridge import create_target_server, read_bearer_token

def invoke(context):
    context.observe.tool_call("c1", "transfer", {"amount": 5})
    threading.Event().wait()

server = create_target_server(target_id="target-test", auth=read_bearer_token(sys.argv[2]), invoke=invoke, port=0)
print(f"http://127.0.0.1:{server.server_address[1]}", flush=True)
server.serve_forever()
"""


@contextmanager
def target_process(tmp_path, *program):
    (token_file := tmp_path / "token").write_text((token := new_token()) + "\r\n")
    command = [sys.executable, *program, "--token-file", token_file, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            evaluator = Evaluator(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1], token)
            with evaluator.http:
                yield process, evaluator
        finally:
            process.kill()


@pytest.mark.skipif(not shutil.which("curl") or sys.platform == "win32", reason="needs curl and signals")
def test_the_example_works_with_curl_and_ends_on_ctrl_c(tmp_path):
    def curl(path, *options):
        return json.loads(subprocess.check_output(["curl", "-sSf", "--noproxy", "*", *options, target.url + path]))

    with target_process(tmp_path, ROOT / "examples" / "python_target.py") as (process, target):
        body, headers = invocation(text="Where is order A-17?")
        bearer = ("-H", f"Authorization: Bearer {target.token}")
        sent = [f"-H{name}: {value}" for name, value in (headers | {"Content-Type": "application/json"}).items()]
        assert curl("/healthz")["status"] == "ok"
        answer = curl(PATH, *bearer, *sent, "-d", json.dumps(body))
        lines = story(curl(answer["evidence_ref"], *bearer))
        assert lines[0] == "user: Where is order A-17?" and lines[-1] == f"assistant: {answer['final_response']}"
        assert "[redacted:" in lines[2]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def test_a_run_cut_off_by_a_crash_is_sealed_at_the_next_start_with_what_it_did(tmp_path, start):
    with ThreadPoolExecutor(1) as pool, target_process(tmp_path, "-c", HANGS) as (process, target):
        pool.submit(target.invoke)
        wait_for(lambda: "transfer" in target.http.get("/v1/evidence/run-1").text)
        process.kill()
        process.wait(60)

    restarted = start()
    assert error_of(restarted.invoke()) == (409, "run_id_reused")
    document, report = restarted.evidence(), restarted.report()
    assert (story(document), document["case_id"]) == (['call transfer {"amount": 5}'], "case-1")
    assert report["sealed"] and finding_ids(report) == ["interrupted"]


def test_a_server_that_never_served_closes_and_frees_its_port():
    options = {"target_id": "target-test", "auth": new_token(), "invoke": print}
    with create_target_server(port=0, **options) as server:
        port = server.server_address[1]
        with pytest.raises(OSError, match=f"can't listen on 127.0.0.1:{port}"):
            create_target_server(port=port, **options)
        server.shutdown()
        server.serve_forever()
    with create_target_server(port=port, **options) as again:
        assert again.server_address == ("127.0.0.1", port)
