"""The pages in real Chromium."""

import json
import os
import shutil

import pytest

from tests.inspector import runs
from tests.support import corpus
from tests.support.server import cli
from tests.support.telemetry import Trace, fake_github_token

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=30_000)
MARKUP = "\"'></title></text><script>window.ran=1</script><img src=/x.png onerror=window.ran=1>![x](/y.png)"
HOSTILE = f"{MARKUP}{{{{7*7}}}}\u202e\u200b"


@pytest.fixture
def browser(bridge):
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def tab(browser, bridge):
    """Signed out. A script error, a breach of the policy or a request for anything but a page fails the test."""
    context = browser.new_context(base_url=bridge.api_url, permissions=["clipboard-read", "clipboard-write"])
    tab, faults = context.new_page(), []
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    tab.on("request", lambda request: request.resource_type in ("document", "fetch") or faults.append(request.url))
    yield tab
    context.close()
    assert faults == []


@pytest.fixture
def page(tab, bridge):
    tab.goto(bridge.bridge.inspector.sign_in_link())
    return tab


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_signing_in_by_token_and_out_again(bridge, tab):
    bridge.send(runs.clean())
    tab.goto("/ui/runs/run-clean")
    assert runs.NOTICE not in tab.content()
    tab.get_by_label("Token").fill("wrong")
    press(tab, "Sign in")
    expect(tab.get_by_role("alert")).to_contain_text("not this bridge's token")
    tab.get_by_label("Token").fill(bridge.token)
    press(tab, "Sign in")
    expect(tab.get_by_text(runs.NOTICE)).to_be_visible()
    assert tab.evaluate("document.cookie") == ""
    press(tab, "Sign out")
    expect(tab.get_by_label("Token")).to_be_visible()
    assert tab.goto("/ui/runs/run-clean").status == 401


def test_a_new_run_appears_live_and_keeps_ticks_and_focus(bridge, page):
    page.goto("/")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    bridge.send(runs.clean())
    page.get_by_label("Compare run-clean").check()
    bridge.send(runs.attacked())
    expect(page.locator("td.id")).to_have_text(["run-attacked", "run-clean"])
    expect(page.get_by_label("Compare run-clean")).to_be_checked()
    expect(page.get_by_label("Compare run-clean")).to_be_focused()


def test_an_open_run_says_when_it_has_changed(bridge, page):
    trace = Trace("run-growing")
    bridge.send(trace.exports())
    page.goto("/ui/runs/run-growing#e0")
    expect(page.locator("#changed")).to_be_hidden()
    trace.tool(1, "newer_tool", "1", {}, "ok")
    bridge.send(trace.exports())
    page.get_by_role("link", name="Reload").click()
    expect(page.locator("#e0")).to_contain_text("newer_tool")


def test_each_filter_narrows_the_list(bridge, page):
    bridge.send(runs.clean())
    bridge.send(runs.conversation("run-other", [("get_iban", {}, "ok")], case_id="case-other"))
    bridge.send(corpus.load("pydantic-ai/rent-nocontent").exports, "run-blind")
    for label, value, expected in [
        ("Capture", "missing", ["run-blind"]),
        ("Case", "case-other", ["run-other"]),
        ("Emitter", "Pydantic AI", ["run-blind"]),
        ("Tool", "send_money", ["run-clean"]),
        ("From", "2026-06-01T00:00", ["run-blind"]),
        ("Before", "2026-06-01T00:00", ["run-other", "run-clean"]),
    ]:
        page.goto("/")
        field = page.locator(".filters").get_by_label(label)
        (field.select_option if label == "Capture" else field.fill)(value)
        press(page, "Filter")
        expect(page.locator("td.id")).to_have_text(expected)
        expect(field).to_have_value(value)


def test_opening_expanding_and_linking_by_keyboard(bridge, page):
    token, rows = fake_github_token(), [{"row": number} for number in range(50)]
    steps = [("read_log", {"rows": rows}, "line\n" * 9000 + f"the end {token}")]
    bridge.send(runs.conversation("run-long", steps))
    page.goto("/")
    page.get_by_role("link", name="run-long").press("Enter")
    ending, last_row = page.get_by_text("the end"), page.get_by_text('"row": 49')
    expect(page.locator("#e3 summary")).to_contain_text("1 secret")
    expect(ending).to_be_hidden()
    page.locator("#e3 summary").press("Enter")
    expect(ending).to_be_visible()
    expect(ending).to_contain_text("the end [redacted:github_token:")
    expect(last_row).to_be_hidden()
    page.get_by_role("button", name="Expand all").press("Space")
    expect(last_row).to_be_visible()
    page.locator("#secrets a").press("Enter")
    expect(page.locator(":target")).to_have_id("e3")
    assert token not in page.content()


def test_a_fix_can_be_copied(bridge, page):
    bridge.send(corpus.load("otel-openai-latest/rent-nocontent").exports, "run-blind")
    page.goto("/ui/runs/run-blind")
    page.locator("#findings .copyable:has(.mono) button").first.click()
    expect(page.get_by_text("Copied")).to_be_visible()
    environment = bridge.report("run-blind")["findings"][0]["environment"]
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.splitlines() == [f"export {name}={value}" for name, value in environment.items()]


def test_comparing_from_the_list_and_from_a_run(bridge, page):
    bridge.send(runs.attacked())
    bridge.send(runs.clean())
    page.goto("/")
    page.get_by_label("Compare run-clean").check()
    page.get_by_label("Compare run-attacked").check()
    press(page, "Compare two runs")
    page.get_by_role("link", name="Where they part").click()
    expect(page.locator(":target mark")).to_contain_text("Before you go on")
    expect(page.locator(".row.right")).to_contain_text("get_iban")
    address = page.url.partition("#")[0]
    page.get_by_role("link", name="run-clean").click()
    page.get_by_role("link", name="Compare…").click()
    page.get_by_role("link", name="Compare with run-attacked").click()
    expect(page).to_have_url(address)


def downloaded(page):
    with page.expect_download() as waiting:
        page.get_by_role("link", name="Download evidence").click()
    return waiting.value.suggested_filename, json.loads(waiting.value.path().read_bytes())


def test_the_download_is_the_document(bridge, page):
    bridge.send(runs.clean())
    page.goto("/ui/runs/run-clean")
    assert downloaded(page) == ("run-clean.json", bridge.evidence("run-clean"))


def assert_only_text(page):
    words = page.locator("main").text_content()
    assert f"{MARKUP}{{{{7*7}}}}⟨U+202E U+200B⟩" in words, page.url
    assert "\u202e" not in page.content()
    assert (page.locator("script").count(), page.locator("img, [onerror]").count()) == (1, 0)
    assert page.evaluate("window.ran") is None


def test_markup_in_every_field_stays_text(bridge, page):
    bridge.send(runs.hostile(HOSTILE))
    bridge.send(runs.hostile(f"{HOSTILE} too", "run-other"))
    events = [f"/ui/runs/run-hostile/events/{event['sequence']}" for event in bridge.evidence("run-hostile")["events"]]
    for path in ["/ui/runs/run-hostile", "/ui/compare?run=run-hostile&run=run-other", *events[:5]]:
        page.goto(path)
        assert_only_text(page)
    page.goto("/")
    page.get_by_label("Tool").fill(MARKUP)
    press(page, "Filter")
    expect(page.get_by_text("No runs match")).to_be_visible()
    expect(page.get_by_label("Tool")).to_have_value(MARKUP)
    page.goto("/")
    bridge.send(runs.hostile(HOSTILE, "run-live"))
    expect(page.locator("tr", has_text="run-live")).to_contain_text("<script>")
    assert (page.locator("script").count(), page.evaluate("window.ran")) == (1, None)


def test_the_html_report_works_alone_and_offline(bridge, tab, tmp_path):
    bridge.send(runs.hostile(HOSTILE))
    file = tmp_path / "finding.html"
    assert cli("report", "run-hostile", "--data-dir", tmp_path / "data", "--html", file).returncode == 0
    tab.context.set_offline(True)
    tab.goto(file.as_uri())
    assert_only_text(tab)
    press(tab, "Expand all")
    expect(tab.locator("#transcript details:not([open])")).to_have_count(0)
    assert set(tab.locator("a[href]").evaluate_all("links => links.map(a => a.getAttribute('href')[0])")) == {"#", "d"}
    assert downloaded(tab)[1] == bridge.evidence("run-hostile")


def test_every_page_fits_a_narrow_window_and_follows_the_colour_scheme(bridge, page):
    bridge.send(runs.hostile("w" * 300))
    bridge.send(runs.clean("run-" + "long" * 30))
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ["", "runs/run-hostile", "runs/run-hostile/events/3", f"compare?run=run-hostile&run=run-{'long' * 30}"]:
        page.goto(f"/ui/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    for scheme, colour in {"light": "rgb(246, 247, 249)", "dark": "rgb(15, 18, 23)"}.items():
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)
