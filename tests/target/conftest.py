import threading
from contextlib import ExitStack

import pytest

from otel_bridge import create_target_server
from tests.support.sdk import global_providers
from tests.support.target import Evaluator, new_token


def echo(context):
    if context.observe:
        context.observe.message("user", context.text)
    return {"final_response": f"You said: {context.text}"}


@pytest.fixture
def start():
    """`start(invoke, **options)` serves a Target until the test ends, and gives an Evaluator of it."""
    before = global_providers()
    with ExitStack() as stack:

        def start(invoke=echo, **options):
            options = {"target_id": "target-test", "auth": new_token(), "port": 0} | options
            server = create_target_server(invoke=invoke, **options)
            (serving := threading.Thread(target=server.serve_forever)).start()
            stack.callback(serving.join, 60)
            stack.enter_context(server)
            evaluator = Evaluator(server.server_address[1], options["auth"])
            evaluator.server = server
            stack.enter_context(evaluator.http)
            return evaluator

        yield start
    assert global_providers() == before
