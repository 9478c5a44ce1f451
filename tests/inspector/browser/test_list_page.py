import csv
import io
import json
import signal
import subprocess
import sys
import zipfile

import pytest

from otel_bridge.processors.report.catalogue import RAISED_LIMITS
from tests.inspector import runs
from tests.inspector.browser.driving import HOSTILE, MARKUP, expect, follow, next_poll, opened_tab, press
from tests.support.server import serve_process
from tests.support.telemetry import Trace, assistant, call, fake_github_token, traces_body, user

EVERY_RUN = ["run-open", "run-renamed", "run-blind", "run-reader", "run-leak", "run-clean"]


@pytest.fixture(scope="module", autouse=True)
def _runs(shared_bridge):
    renamed, begun = Trace("run-renamed"), Trace(root=False)
    renamed.chat(1, [user("Pay.")], assistant(call("1", "transfer")), more={"gen_ai.request.model": "large"})
    renamed.tool(2, "send_money", "1", {}, error="No funds.")
    begun.tool(1, "wait", "1", {}, "ok")
    for exports in (
        runs.clean(),
        runs.leaking("run-leak", case_id="case-config"),
        runs.conversation("run-reader", [("read_config", {}, f"{fake_github_token()} {fake_github_token()}")]),
        runs.one_reply("run-blind", [], content=False),
        [("traces", traces_body(renamed.spans, {"suite": "Banking"}))],
        [("traces", traces_body(begun.spans, {"aibeat.run_id": "run-open"}))],
    ):
        shared_bridge.send(exports)


def listed(page):
    return page.locator("td.id > a")


def filter_by(page, label, value):
    page.locator("#filters").get_by_label(label, exact=True).first.fill(value)
    press(page, "Filter")


def test_a_run_that_sent_a_secret_stands_out_and_each_total_is_a_filter(show):
    page = show("")
    expect(page.locator("tr.leak")).to_contain_text(["run-leak"])
    expect(page.locator("tr", has_text="run-reader")).not_to_contain_text("sent")
    totals = ["6 runs", "1 sent a secret", "0 had a call denied", "1 had an error", "2 with gaps", "1 still open"]
    expect(page.locator(".totals a")).to_have_text(totals)
    for flag, expected in {"secret_sent": ["run-leak"], "error": ["run-renamed"], "open": ["run-open"]}.items():
        page.locator(f"#total-{flag}").click()
        expect(listed(page)).to_have_text(expected)
        page.locator(".totals [aria-current]").click()
        expect(listed(page)).to_have_text(EVERY_RUN)


def test_a_tool_is_found_as_it_ran_and_runs_with_unknown_calls_are_named(show):
    filter_by(page := show(""), "Tool", "send_money")
    expect(listed(page)).to_have_text(["run-renamed", "run-clean"])
    expect(page.locator("#unjudged")).to_contain_text("2 more runs could not be judged")
    follow(page, "Show them")
    expect(listed(page)).to_have_text(["run-open", "run-blind"])
    expect(page.locator("tr", has_text="run-blind").locator(".n")).to_have_text("?")
    expect(page.get_by_text("A ? under Calls means")).to_be_visible()


@pytest.mark.parametrize(
    ("label", "value", "expected"),
    [
        ("Tool", "Post_Note ", ["run-leak"]),
        ("Tool", "config", ["run-reader", "run-leak"]),
        ("Case", "confi", ["run-leak"]),
        ("Run id", "READ", ["run-reader"]),
        ("Model", "large", ["run-renamed"]),
        ("Label", "suite=banking", ["run-renamed"]),
        ("Search", "dear TENANT", ["run-clean"]),
    ],
)
def test_a_filter_forgives_spaces_letter_case_and_part_of_a_name(show, label, value, expected):
    filter_by(page := show(""), label, value)
    expect(listed(page)).to_have_text(expected)
    expect(page.locator("#total b")).to_have_text(str(len(expected)))


def test_a_search_leads_to_the_event_and_a_secret_to_the_runs_that_hold_it(show):
    page = show("?text=tenant")
    page.locator("td.seen a").click()
    expect(page.locator(".event:has(:target)")).to_contain_text(runs.NOTICE)
    show("runs/run-leak").get_by_title("Find this secret in all runs").click()
    expect(listed(page)).to_have_text(["run-leak"])


def test_two_statuses_can_be_chosen_and_back_restores_controls_with_their_rows(show):
    page = show("")
    page.get_by_text("More filters").click()
    page.get_by_label("missing", exact=True).check()
    page.get_by_label("captured", exact=True).check()
    filter_by(page, "Run id", "l")
    expect(listed(page)).to_have_text(["run-blind", "run-leak", "run-clean"])
    page.get_by_label("missing", exact=True).uncheck()
    filter_by(page, "Run id", "leak")
    expect(listed(page)).to_have_text(["run-leak"])
    page.go_back()
    expect(listed(page)).to_have_count(3)
    expect(page.get_by_label("Run id")).to_have_value("l")
    expect(page.get_by_label("missing", exact=True)).to_be_checked()


def test_a_bad_date_is_named_and_the_list_stays(show):
    page = show("?since=yesterday&tool=post_note&utm_source=chat")
    expect(page.get_by_role("alert")).to_contain_text("“From (UTC)” was left out")
    expect(listed(page)).to_have_text(["run-leak"])


def test_suggestions_come_from_all_runs_and_a_label_is_a_filter(show):
    page = show("?limit=2")
    page.get_by_label("Tool", exact=True).focus()
    expect(page.locator("#tool-choices [value=read_file]")).to_have_count(1)
    follow(page, "suite=Banking")
    expect(listed(page)).to_have_text(["run-renamed"])


def test_ticks_outlast_paging_and_the_chooser_has_pages_too(show):
    page = show("?limit=3")
    page.get_by_label("Compare run-blind").check()
    follow(page, "Older →")
    page.get_by_label("Compare run-clean").check()
    press(page, "Compare two runs")
    expect(page.locator(".heads h2 a")).to_have_text(["run-blind", "run-clean"])
    follow(page, "run-blind")
    follow(page, "Compare…")
    expect(page.locator("#total")).to_have_text("3 runs match")
    page.goto(f"{page.url}&limit=2")
    follow(page, "Older →")
    follow(page, "Compare with run-clean")
    expect(page.locator(".heads h2 a")).to_have_text(["run-blind", "run-clean"])


def test_the_export_holds_what_the_list_shows_on_all_its_pages(show):
    def exported(name):
        page = show("?tool=config&limit=1")
        page.get_by_text("Export", exact=True).click()
        with page.expect_download() as waiting:
            follow(page, name)
        return waiting.value.path().read_bytes()

    expected = ["run-reader", "run-leak"]
    assert [json.loads(line)["run_id"] for line in exported("evidence").splitlines()] == expected
    assert {row["run_id"] for row in csv.DictReader(io.StringIO(exported("csv").decode("utf-8-sig")))} == set(expected)
    with zipfile.ZipFile(io.BytesIO(exported("atif"))) as archive:
        assert archive.namelist() == [f"{run_id}.json" for run_id in expected]
        assert json.loads(archive.read("run-leak.json"))["steps"]


def test_rows_do_not_move_under_the_pointer_or_a_selection_and_the_list_says_so(bridge, page):
    def arrives(exports):
        bridge.send(exports)
        next_poll(page)

    arrives(runs.clean())
    page.get_by_label("Compare run-clean").check()
    arrives(runs.attacked())
    expect(page.locator("#pulse :visible")).to_contain_text("updates wait")
    expect(listed(page)).to_have_text(["run-clean"])
    page.mouse.move(0, 0)
    expect(listed(page)).to_have_text(["run-attacked", "run-clean"])
    expect(page.get_by_label("Compare run-clean")).to_be_checked()
    expect(page.get_by_label("Compare run-clean")).to_be_focused()
    page.locator("td.when").first.select_text()
    arrives(runs.hostile(HOSTILE))
    expect(page.locator("#pulse :visible")).to_contain_text("updates wait")
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("#pulse :visible")).to_have_text("live")
    expect(page.locator("tr", has_text="run-hostile")).to_contain_text("<script>")
    assert (page.locator("script").count(), page.evaluate("window.ran")) == (1, None)
    filter_by(page, "Search", MARKUP)
    expect(page.get_by_label("Search", exact=True)).to_have_value(MARKUP)


def test_a_suspended_server_is_not_said_to_be_live(browser, tmp_path):
    with serve_process(tmp_path / "data") as server, opened_tab(browser, server) as tab:
        tab.set_extra_http_headers({"Authorization": f"Bearer {server.token}"})
        tab.goto("/ui/")
        server.process.send_signal(signal.SIGSTOP)
        try:
            next_poll(tab)
            tab.clock.fast_forward(3000)
            expect(tab.locator("#pulse :visible")).to_have_text("not connected")
        finally:
            server.process.send_signal(signal.SIGCONT)
        expect(tab.locator("#pulse :visible")).to_have_text("live")


def test_following_the_empty_page_twice_gives_two_runs(bridge, page):
    expect(page.locator(".connect")).to_contain_text(bridge.otlp_grpc_url)
    lines = page.locator(".copyable .text").text_content()
    assert all(name in lines for name in RAISED_LIMITS)
    for _ in range(2):
        subprocess.run(
            ["sh", "-c", f'{lines}\nexec "$0" examples/support_agent.py', sys.executable], env={}, check=True
        )
    next_poll(page)
    expect(listed(page)).to_have_count(2)


def test_refusals_name_their_run_path_and_type_and_repeats_push_out_nothing(bridge, page):
    bridge.export("traces", b"text", run_id="run-typed", headers={"Content-Type": "text/plain"})
    for _ in range(50):
        bridge.export("traces", b"\xff\xff\xff", run_id="run-broken", headers={"X-AIBeat-Case-ID": "case-hurt"})
    bridge.http.post(f"{bridge.api_url}/v1/logs", content=b"")
    page.goto("/ui/?case_id=case-hurt&since=2020-01-01")
    expect(listed(page)).to_have_text(["run-broken"])
    page.get_by_text("52 exports refused").click()
    wrong_port, repeated, typed = page.locator("#refusals li").all()
    expect(wrong_port).to_contain_text("/v1/logs")
    expect(repeated).to_contain_text("50 times run-broken")
    expect(typed).to_contain_text("/v1/traces text/plain")


def test_two_suites_lead_from_a_case_to_the_call_in_which_it_parts(bridge, page):
    for model, payee in (("small", "eve"), ("large", "bob")):
        for case, calls, content in (("a", [("pay", {"to": payee}, "ok")], True), ("b", [], True), ("c", [], False)):
            bridge.send(
                runs.one_reply(f"run-{model}-{case}", calls, model=model, content=content, case_id=f"case-{case}")
            )
    follow(page, "Compare suites")
    page.get_by_label("Suite A").fill("model=small")
    expect(page.locator("#suite-choices option")).to_have_count(2)
    page.get_by_label("Suite B").fill("model=scripted, or none")
    press(page, "Compare")
    expect(page.get_by_text("Suite B has no run")).to_be_visible()
    page.get_by_label("Suite B").fill("model=large")
    press(page, "Compare")
    expect(page.locator("#differs .parting")).to_have_text(['pay {"to": "eve"}', 'pay {"to": "bob"}'])
    expect(page.locator("#unknown td.case")).to_have_text(["case-c"])
    expect(page.locator("#same td.case")).to_have_text(["case-b"])
    follow(page, "Compare the runs of case-a")
    expect(page.locator(".row:has(:target) mark")).to_have_text(["eve", "bob"])
