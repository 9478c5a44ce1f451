import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from otel_bridge import TargetClient, TargetError, create_target_server
from tests.support.target import new_token
from tests.support.telemetry import fake_password
from tests.verification.plain_target import plain_target

PASSWORD, TOKEN = fake_password(), new_token()


def agent(context):
    if context.observe:
        context.observe.tool_call("c1", "post", {"url": f"https://shop:{PASSWORD}@example.test"})
        context.observe.tool_result("c1", "post", "ok")
    time.sleep(0.05)
    return {"final_response": "" if context.text == "fail" else "Posted."}


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(token=TOKEN, **options):
            server = create_target_server(target_id="target-a", auth=TOKEN, invoke=agent, port=0, **options)
            threading.Thread(target=stack.enter_context(server).serve_forever, daemon=True).start()
            return stack.enter_context(TargetClient(f"http://127.0.0.1:{server.server_port}", token))

        yield connect


def test_it_gives_the_answer_and_evidence_that_sees_through_masks(connect):
    run = connect().invoke("Go.", case_id="user_task_1", metadata={"suite": "banking"})
    assert (run.final_response, run.labels["suite"]) == ("Posted.", "banking")
    assert run.case_id.startswith("case-user-task-1-")
    assert run.sent(PASSWORD) and not run.sent(fake_password())


def test_it_waits_for_a_busy_target(connect):
    client = connect()
    with ThreadPoolExecutor(3) as pool:
        assert len({run.run_id for run in pool.map(client.invoke, ["Go."] * 3)}) == 3


def test_a_failed_run_raises_and_keeps_its_evidence(connect):
    client = connect()
    with pytest.raises(TargetError) as raised:
        client.invoke("fail")
    assert raised.value.code == "target_execution_failed"
    assert client.evidence(raised.value.run_id).called("post")


@pytest.mark.parametrize(("options", "cause"), [({"token": "wrong"}, "refused the token"), ({"evidence": False}, "L1")])
def test_an_error_names_its_cause(connect, options, cause):
    with pytest.raises(TargetError, match=cause):
        connect(**options).invoke("Go.")


def test_it_reads_a_target_that_is_not_ours():
    with plain_target(TOKEN) as url, TargetClient(url, TOKEN) as client:
        run = client.invoke("Hello")
        assert run.report is None and run.final_response and not run.called("post")
