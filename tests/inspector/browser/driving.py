"""What the browser tests share. Importing it skips them where Playwright is not installed."""

import os
import shutil
from contextlib import contextmanager

import pytest

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=30_000)

MARKUP = "\"'></title></text><script>window.ran=1</script><img src=/x.png onerror=window.ran=1>![x](/y.png)"
HOSTILE = f"{MARKUP}{{{{7*7}}}}\u202e\u200b"
# Playwright itself switches off background networking, updates and metrics. No name resolves either.
CHROMIUM_FLAGS = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return path


@contextmanager
def opened_tab(browser, bridge, **options):
    """Signed out. A script error, a breach of the policy or a request for anything but a page fails the test."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(base_url=bridge.api_url, permissions=permissions, **options) as context:
        context.clock.install()
        tab, faults = context.new_page(), []
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        tab.on("request", lambda request: request.resource_type in ("document", "fetch") or faults.append(request.url))
        yield tab
    assert faults == []


def sign_in(tab, bridge):
    tab.goto(bridge.bridge.inspector.sign_in_link())
    return tab


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def next_poll(page):
    """Spares the test the seconds until the page asks again."""
    page.clock.fast_forward(2000)


def targeted(page):
    """The event that the address leads to."""
    return page.locator(".event:has(:target), .event:target")


def assert_only_text(page):
    assert f"{MARKUP}{{{{7*7}}}}⟨U+202E U+200B⟩" in page.locator("main").text_content(), page.url
    assert "\u202e" not in page.content()
    assert (page.locator("script").count(), page.locator("img, [onerror]").count()) == (1, 0)
    assert page.evaluate("window.ran") is None
