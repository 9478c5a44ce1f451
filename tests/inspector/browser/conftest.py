"""One Chromium serves all the tests, and one bridge those of a file that need no list of their own."""

import pytest

from tests.support.server import running_bridge


@pytest.fixture(scope="session")
def browser():
    from tests.inspector.browser.driving import CHROMIUM_FLAGS, program, sync_api

    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)


@pytest.fixture(scope="module")
def shared_bridge(tmp_path_factory):
    """Each test gives its runs ids of their own."""
    with running_bridge(tmp_path_factory.mktemp("shared") / "data") as client:
        yield client


@pytest.fixture(scope="module")
def shared_tab(browser, shared_bridge):
    from tests.inspector.browser.driving import opened_tab, sign_in

    with opened_tab(browser, shared_bridge) as tab:
        yield sign_in(tab, shared_bridge)


@pytest.fixture
def show(shared_bridge, shared_tab):
    """Sends runs to the shared bridge, and opens a path under /ui/."""

    def opened(path, *runs):
        for exports in runs:
            shared_bridge.send(exports)
        shared_tab.set_viewport_size({"width": 1280, "height": 720})
        shared_tab.goto(f"/ui/{path}")
        return shared_tab

    return opened


@pytest.fixture
def tab(browser, bridge):
    """Signed out, on a bridge of the test's own."""
    from tests.inspector.browser.driving import opened_tab

    with opened_tab(browser, bridge) as opened:
        yield opened


@pytest.fixture
def page(tab, bridge):
    from tests.inspector.browser.driving import sign_in

    return sign_in(tab, bridge)
