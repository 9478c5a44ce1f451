import logging
import re

import pytest
from starlette.requests import Request
from starlette.responses import Response

from otel_bridge.inspector.sessions import LIFETIME_SECONDS, Sessions
from otel_bridge.store import Store
from tests.inspector import runs
from tests.support.server import running_bridge, serve_process


@pytest.fixture
def store():
    with Store(None) as opened:
        yield opened


def test_no_page_is_readable_when_signed_out(bridge, stranger):
    bridge.send(runs.clean())
    paths = {route.path for route in bridge.bridge.inspector.routes()} - {"/ui/sign-out"}
    assert len(paths) > 8
    for path in paths:
        answer = stranger.get(re.sub(r"{.*?}", "2", path.replace("{run_id}", "run-clean")), params={"run": "run-clean"})
        assert answer.status_code == 401, path
        assert not re.search("case-rent|Dear tenant|read_file", answer.text), path


def test_a_link_signs_in_once(bridge, stranger):
    link = bridge.bridge.inspector.sign_in_link()
    stranger.head(link)
    assert stranger.get(link).url.path == "/ui/"
    assert stranger.get(link).status_code == 200
    stranger.cookies.clear()
    again = stranger.get(link)
    assert (again.status_code, len(stranger.cookies)) == (401, 0)
    assert "already used" in again.text


def test_the_token_is_in_no_link_cookie_page_or_log(bridge, stranger, caplog):
    caplog.set_level(logging.DEBUG)
    answer = stranger.post("/ui/sign-in", data={"token": f" {bridge.token}\r\n"})
    cookie = answer.history[0].headers["set-cookie"]
    assert answer.status_code == 200
    assert {"HttpOnly", "SameSite=lax", "Path=/ui"} <= set(cookie.split("; "))
    assert bridge.token not in cookie + answer.text + caplog.text + bridge.bridge.inspector.sign_in_link()


def test_a_server_that_is_not_on_a_terminal_prints_no_link(tmp_path):
    with serve_process(tmp_path / "data") as server:
        assert server.http.post(f"{server.api_url}/ui/sign-in", data={"token": server.token}).status_code == 303
    assert not re.search(f"code=|{server.token}", server.log.read_text())


def test_a_session_opens_the_pages_and_not_the_api(reader):
    [(name, value)] = reader.cookies.items()
    for headers in ({"Cookie": f"{name}={value}"}, {"Authorization": f"Bearer {value}"}):
        assert reader.get("/v1/runs", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("body", "status"), [(b"token=wrong", 401), (b"", 401), (b"token=\xff%ff%00", 401), (b"token=" + b"x" * 20000, 413)]
)
def test_anything_but_the_token_is_refused(stranger, body, status):
    assert stranger.post("/ui/sign-in", content=body).status_code == status
    assert not stranger.cookies


def test_signing_in_returns_to_the_page_that_was_asked_for_and_to_no_other_site(bridge, stranger):
    assert 'name="then" value="/ui/?tool=read_file"' in stranger.get("/ui/?tool=read_file").text
    for then, expected in {"/ui/?tool=x": "/ui/?tool=x", "//elsewhere.invalid/ui/": "/ui/"}.items():
        answer = stranger.post("/ui/sign-in", data={"token": bridge.token, "then": then}, follow_redirects=False)
        assert answer.headers["location"] == expected


def test_another_origin_can_neither_sign_in_nor_out(bridge, reader):
    elsewhere = {"Sec-Fetch-Site": "same-site"}
    assert reader.post("/ui/sign-in", data={"token": bridge.token}, headers=elsewhere).status_code == 403
    assert reader.post("/ui/sign-out", headers=elsewhere).status_code == 200


def test_signing_out_ends_copies_of_the_session_too(reader):
    [(name, value)] = reader.cookies.items()
    assert reader.post("/ui/sign-out").status_code == 401
    assert reader.get("/ui/", headers={"Cookie": f"{name}={value}"}).status_code == 401


def test_a_sign_out_holds_after_a_restart_and_ends_no_other_session(tmp_path):
    with running_bridge(tmp_path) as bridge:
        answers = [bridge.http.post(f"{bridge.api_url}/ui/sign-in", data={"token": bridge.token}) for _ in range(2)]
        ended, other = ({"Cookie": answer.headers["set-cookie"].partition(";")[0]} for answer in answers)
        bridge.http.post(f"{bridge.api_url}/ui/sign-out", headers=ended)
    with running_bridge(tmp_path) as bridge:
        statuses = [bridge.http.get(f"{bridge.api_url}/ui/", headers=cookie).status_code for cookie in (ended, other)]
    assert statuses == [401, 200]


def test_two_bridges_on_one_host_keep_their_own_sessions(reader, tmp_path):
    with running_bridge(tmp_path / "other") as other:
        assert reader.get(f"{other.api_url}/ui/").status_code == 401
        assert reader.get(other.bridge.inspector.sign_in_link()).status_code == 200
        assert reader.get("/ui/").status_code == 200


def test_a_session_survives_a_restart_but_not_its_lifetime_a_change_or_a_new_token(store):
    def request(cookie=""):
        return Request({"type": "http", "scheme": "https", "headers": [(b"cookie", cookie.encode())]})

    def sessions(token="first", now=1000):
        return Sessions(token, store, lambda: now)

    sessions().begin(request(), response := Response())
    cookie, *flags = response.headers["set-cookie"].split("; ")
    assert "Secure" in flags
    assert sessions().admits(request(cookie))
    assert not sessions(now=1000 + LIFETIME_SECONDS).admits(request(cookie))
    assert not sessions("second").admits(request(cookie))
    for changed in (cookie.replace("=", "=9"), cookie[:-1], cookie + "é", cookie.partition("=")[0] + "=."):
        assert not sessions().admits(request(changed))


def test_a_link_expires(store):
    now = [0]
    sessions = Sessions("token", store, lambda: now[0])
    code, now[0] = sessions.new_code(), LIFETIME_SECONDS
    assert not sessions.redeem(code)


def test_pages_are_not_cached_and_allow_nothing_from_elsewhere(reader):
    headers = reader.get("/ui/").headers
    policy = headers["content-security-policy"]
    assert headers["cache-control"] == "no-store"
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not re.search(r"unsafe|https?:|data:|\*", policy)
