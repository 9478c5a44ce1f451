"""Signing in and out, and the pages of a bridge that is set up in other ways than the default."""

import subprocess
import sys

import httpx

from otel_bridge.inspector import sessions
from tests.inspector import runs
from tests.inspector.browser.driving import expect, follow, next_poll, opened_tab, press, sign_in, targeted
from tests.support.server import running_bridge, wait_for
from tests.support.target import Evaluator


def give_token(tab, token):
    tab.get_by_label("Token").fill(token)
    press(tab, "Sign in")


def test_a_link_to_an_event_outlasts_signing_in_by_token(bridge, tab):
    bridge.send(runs.clean())
    tab.goto("/ui/runs/run-clean?from=mail#e3")
    assert runs.NOTICE not in tab.content()
    give_token(tab, "wrong")
    expect(tab.get_by_role("alert")).to_contain_text("not this bridge's token")
    give_token(tab, bridge.token)
    expect(targeted(tab)).to_contain_text(runs.NOTICE)
    assert tab.evaluate("document.cookie") == ""
    press(tab, "Sign out")
    expect(tab.get_by_label("Token")).to_be_visible()
    assert tab.goto("/ui/runs/run-clean").status == 401


def test_a_session_that_expires_in_mid_read_leaves_the_page_and_leads_back_to_it(bridge, tab, monkeypatch):
    bridge.send(runs.clean())
    with monkeypatch.context() as patch:
        patch.setattr(sessions, "LIFETIME_SECONDS", 3)
        sign_in(tab, bridge).goto("/ui/runs/run-clean#e3")
    wait_for(lambda: tab.request.get("/ui/runs/run-clean/version").status == 401)
    next_poll(tab)
    expect(tab.get_by_text("Your session has ended")).to_be_visible()
    expect(tab.get_by_text(runs.NOTICE)).to_be_visible()
    follow(tab, "Sign in again")
    give_token(tab, bridge.token)
    expect(targeted(tab)).to_contain_text(runs.NOTICE)


def test_a_targets_runs_appear_sealed(browser, tmp_path):
    target = {"command": [sys.executable, "-c", "print('Hello back')"], "wait": {"deadline": "200ms"}}
    with running_bridge(tmp_path, {"target": target}) as bridge:
        evaluator = Evaluator(httpx.URL(bridge.api_url).port, bridge.token)
        with opened_tab(browser, bridge) as tab, evaluator.http:
            expect(sign_in(tab, bridge).get_by_text("This bridge is a Target")).to_be_visible()
            evaluator.invoke("run-invoked").raise_for_status()
            next_poll(tab)
            follow(tab, "run-invoked")
            expect(tab.get_by_text("sealed", exact=True)).to_be_visible()
            expect(tab.locator("#transcript")).to_contain_text("Hello back")


def test_two_replicas_on_postgresql_share_runs_sessions_and_sign_outs(browser, tmp_path, postgres):
    settings = {"exporters.evidence.database_url": postgres.new_database()}
    # One data directory gives both the same token.
    with (
        running_bridge(tmp_path, settings) as first,
        running_bridge(tmp_path, settings) as second,
        opened_tab(browser, first) as tab,
    ):
        sign_in(tab, first)
        second.send(runs.clean())
        next_poll(tab)
        expect(tab.get_by_role("link", name="run-clean")).to_be_visible()
        tab.goto(f"{second.api_url}/ui/runs/run-clean")
        expect(tab.get_by_text(runs.NOTICE)).to_be_visible()
        copies = tab.context.cookies()
        press(tab, "Sign out")
        expect(tab.get_by_label("Token")).to_be_visible()
        tab.context.add_cookies(copies)
        assert tab.goto(f"{first.api_url}/ui/").status == 401


def test_over_tls_the_cookie_is_secure_and_the_list_is_live(browser, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with (
        running_bridge(tmp_path, {"exporters.evidence.api.tls": {"cert_file": cert, "key_file": key}}) as bridge,
        opened_tab(browser, bridge, ignore_https_errors=True) as tab,
    ):
        assert sign_in(tab, bridge).url.startswith("https:")
        assert [cookie["secure"] for cookie in tab.context.cookies()] == [True]
        bridge.send(runs.clean())
        next_poll(tab)
        follow(tab, "run-clean")
        expect(tab.get_by_text(runs.NOTICE)).to_be_visible()
