import base64
import itertools
import json
import re

import pytest

from otel_bridge.store import Store
from tests.support.disk import everything_stored
from tests.support.evidence import store_exports, story
from tests.support.telemetry import Trace, assistant, call, fake_github_token, fake_password, traces_body, user


def leaking_run(password, token):
    """The password is known only from the URL, and stands bare in another trace of the run."""
    first, second = Trace("run-1"), Trace("run-1")
    first.tool(1, "read", "c1", {}, f"postgres://app:{password}@db.example/shop {token}")
    second.chat(2, [user("go")], assistant(f"Using {password}.", call("c2", "post", body=f"it is {password}")))
    second.tool(3, "post", "c2", None, None, error=f"rejected {password}")
    return [("traces", traces_body(spans)) for spans in (first.spans, second.spans[1:], second.spans[:1])]


def test_a_bare_copy_leaves_the_store_whichever_came_first(location):
    password, token = fake_password(), fake_github_token()
    exports, documents = leaking_run(password, token), []
    with Store(location) as store:
        for order in itertools.permutations(exports):
            store_exports(store, order)
            stored = everything_stored(store, location)
            assert b"db.example" in stored and password.encode() not in stored and token.encode() not in stored
            document, report = store.read("run-1")
            documents.append(document)
            store.delete("run-1")
    assert all(other == document for other in documents)
    assert len(set(re.findall(r"\[redacted:\w+:(\w+)\]", json.dumps(document)))) == 2
    assert report["secret_flows"][0]["summary"].startswith(
        "came from `read`, was in a message from the assistant, was sent to `post`"
    )


def test_one_runs_secret_is_not_swept_from_another(location):
    word, other = fake_password(), Trace("run-2")
    other.tool(1, "read", "c1", {}, f"order {word}")
    with Store(location) as store:
        store_exports(store, other.exports() + leaking_run(word, ""))
        assert story(store.read("run-2")[0])[1] == f"result read: order {word}"


def test_text_cannot_hide_a_tool_by_calling_its_name_a_password(bridge):
    trace = Trace("run-1")
    trace.tool(1, "read", "c1", {}, "password=send_money")
    trace.tool(2, "send_money", "c2", {"via": "send_money"}, "ok")
    bridge.send(trace.exports())
    assert 'call send_money {"via": "send_money"}' in story(bridge.evidence("run-1"))


@pytest.fixture
def jwt():
    parts = (
        json.dumps({"alg": "HS256"}).encode(),
        json.dumps({"sub": "1234567890"}).encode(),
        fake_password().encode() * 2,
    )
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def test_a_token_in_any_name_or_error_reaches_no_row(tmp_path, jwt):
    trace = Trace("run-1")
    trace.agent(1, 9, jwt, error=jwt, scope=jwt)
    trace.tool(2, jwt, jwt, {jwt: jwt}, None, error="", events=[("exception", {"exception.message": jwt})])
    trace.span(jwt, 3, 4, {f"acme.llm.{jwt}": jwt, "aibeat.case_id": jwt}, error=jwt)
    trace.chat(
        5,
        [{"role": jwt, "parts": [{"type": jwt, "content": jwt}]}],
        response_id=jwt,
        more={"gen_ai.request.model": jwt},
    )
    with Store(tmp_path) as store:
        store_exports(store, trace.exports())
        store.list_runs()
        assert len(story(store.read("run-1")[0])) >= 4
        assert jwt.rpartition(".")[2].encode() not in everything_stored(store, tmp_path)
