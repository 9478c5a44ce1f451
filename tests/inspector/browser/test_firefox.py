"""The main paths in Debian's Firefox. Playwright drives only its own build, so Marionette drives this one."""

import pytest

from tests.inspector import runs
from tests.inspector.browser.driving import HOSTILE, program
from tests.support.server import running_bridge, wait_for

marionette = pytest.importorskip("marionette_driver.marionette")
# Beyond Marionette's own preferences, which switch off updates, telemetry and the like.
OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
}


class Firefox:
    def __init__(self, driver, bridge):
        self.driver, self.bridge = driver, bridge

    def open(self, path):
        self.driver.navigate(f"{self.bridge.api_url}/ui/{path}")

    def find(self, selector):
        """Waits for it."""
        return self.driver.find_element("css selector", selector)

    def click(self, text):
        self.driver.find_element("xpath", f"//*[self::a or self::button][normalize-space()='{text}']").click()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Signed in by token, from a link to an event."""
    folder = tmp_path_factory.mktemp("firefox")
    options = {"headless": True, "port": 0, "prefs": OFFLINE, "workspace": folder, "gecko_log": str(folder / "log")}
    driver = marionette.Marionette(bin=program("firefox-esr"), app="fxdesktop", **options)
    try:
        driver.start_session({"timeouts": {"implicit": 30_000}})
        with running_bridge(folder / "data") as bridge:
            bridge.send(runs.clean())
            firefox = Firefox(driver, bridge)
            firefox.open("runs/run-clean#e3")
            firefox.find("[name=token]").send_keys(bridge.token)
            firefox.click("Sign in")
            assert runs.NOTICE in firefox.find(".event:target").text
            yield firefox
    finally:
        driver.cleanup()


def test_a_new_run_appears_live_and_is_compared(firefox):
    firefox.open("")
    firefox.bridge.send(runs.attacked())
    for run_id in ("run-attacked", "run-clean"):
        firefox.find(f"input[value={run_id}]").click()
    firefox.click("Compare two runs")
    firefox.click("Where they part")
    assert "Before you go on" in firefox.find(":target mark").text


def test_a_leak_is_followed_from_the_list_to_its_event_and_back(firefox):
    firefox.bridge.send(runs.eventful("run-eventful"))
    firefox.open("")
    firefox.find("#filters [name=tool]").send_keys("post")
    firefox.click("Filter")
    firefox.find(".runs tbody tr:only-child")
    firefox.click("run-eventful")
    firefox.click("Expand all")
    firefox.find("#secrets .sent a").click()
    assert "secret sent" in firefox.find(".event:has(:target)").text
    firefox.find(".event:has(:target) .time").click()
    firefox.click("Its result")
    assert "Refused." in firefox.find(".event.error").text
    firefox.driver.go_back()
    firefox.driver.go_back()
    assert wait_for(firefox.find(".aside[open] .event").is_displayed)


def test_markup_stays_text_and_the_style_applies(firefox):
    firefox.bridge.send(runs.hostile(HOSTILE))
    firefox.open("runs/run-hostile")
    assert "<script>window.ran=1</script>" in firefox.find(".event .text").text
    assert firefox.driver.execute_script("return document.querySelectorAll('script, img').length") == 1
    assert firefox.find(".pair").value_of_css_property("display") == "grid"
