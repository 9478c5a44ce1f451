import pytest

from tests.inspector import runs
from tests.inspector.browser.driving import expect

axe = pytest.importorskip("axe_playwright_python.sync_playwright")
LONG_ID = "run-" + "long" * 30
PATHS = [
    "",
    "runs/run-seen",
    "runs/run-unseen",
    "runs/run-seen/events/3",
    "compare?run=run-seen&run=run-unseen",
    "nowhere",
    "?tool=pay&since=never&label=a",
    "suites?left=run=run-seen&right=run=run-unseen",
]


@pytest.fixture(scope="module", autouse=True)
def _runs(shared_bridge):
    shared_bridge.send(runs.eventful("run-seen"))
    shared_bridge.send(runs.one_reply("run-unseen", [("pay", {}, "ok")], content=False))
    shared_bridge.send(runs.hostile("w" * 300, LONG_ID))
    shared_bridge.export("traces", b"\xff\xff\xff")


def serious_faults(page, rules=None):
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    options = {"resultTypes": ["violations"], "preload": False} | ({"runOnly": rules} if rules else {})
    violations = axe.Axe().run(page, options=options).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    return [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in serious
        for node in violation["nodes"][:3]
    ]


@pytest.mark.parametrize("path", PATHS)
def test_axe_finds_nothing_serious_in_either_colour_scheme(show, path):
    page = show(path)
    assert serious_faults(page) == []
    page.emulate_media(color_scheme="dark")
    try:
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
        assert serious_faults(page, ["color-contrast"]) == []
    finally:
        page.emulate_media(color_scheme="light")


def test_axe_finds_nothing_serious_in_signing_in(tab):
    tab.goto("/ui/")
    assert serious_faults(tab) == []


def test_every_page_fits_a_narrow_window(show):
    for path in [*PATHS, f"runs/{LONG_ID}", f"compare?run=run-seen&run={LONG_ID}"]:
        page = show(path)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
