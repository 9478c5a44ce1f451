import html
import re

import pytest

from otel_bridge.inspector import list_pages, run_view
from otel_bridge.inspector.rendering import standalone_page
from otel_bridge.inspector.run_view import RunView
from tests.inspector import runs
from tests.support import corpus
from tests.support.evidence import converted
from tests.support.server import running_bridge
from tests.support.telemetry import Trace, assistant, call, fake_github_token, result, user


def words_of(page):
    return html.unescape(re.sub("<[^>]*>", "", page.partition("<main")[2].partition("</main>")[0]))


def read(reader, path, **query):
    return reader.get(path, params=query or None).raise_for_status().text


def listed(page):
    return re.findall(r'id="open-(.*?)"', page)


def anchors(page):
    return [int(number) for number in re.findall(r' id="e(\d+)"', page)]


def linked(part, page):
    """The numbers of the page's events that links in `part` lead to."""
    numbers = dict(re.findall(r'id="(at-.*?)".*?>(\d+)<', page))
    return [int(numbers[anchor]) for anchor in re.findall(r'href="[^"]*#(at-.*?)"', part)]


def test_every_capture_shows_each_event_once_with_working_links_and_no_secret():
    for name in corpus.CAPTURES:
        capture = corpus.load(name)
        for run in converted(capture.exports).values():
            page = standalone_page(run.document, run.report, run.events)
            assert sorted(anchors(page)) == sorted(set(linked(page, page))) == list(range(len(run.events))), name
            assert not any(secret in page for secret in capture.secrets), name
    assert corpus.CAPTURES


def test_with_no_runs_the_list_says_how_to_connect_and_what_was_refused(bridge, reader):
    bridge.export("traces", b"\xff\xff\xff")
    words = words_of(read(reader, "/ui/"))
    assert f"export OTEL_EXPORTER_OTLP_ENDPOINT={bridge.otlp_http_url}" in words
    assert bridge.get("/v1/refusals").json()["refusals"][0]["message"] in words


def test_the_ingest_token_is_not_shown(tmp_path):
    token = fake_github_token()
    with running_bridge(tmp_path, {"receivers.otlp.ingest_token": token}) as bridge:
        page = bridge.get("/ui/").text
    assert "OTEL_EXPORTER_OTLP_HEADERS" in page and token not in page


def test_paging_keeps_the_filter_and_misses_no_run(bridge, reader):
    for number in range(7):
        bridge.send((runs.attacked if number % 2 == 0 else runs.clean)(f"run-{number}"))
    first = read(reader, "/ui/", tool="get_iban", limit=3, status="")
    second = read(reader, html.unescape(re.search(r'id="older" href="(.*?)"', first)[1]))
    assert (listed(first), listed(second)) == (["run-6", "run-4", "run-2"], ["run-0"])
    assert 'id="older"' not in second


def test_the_count_of_a_search_says_where_it_stopped(bridge, reader, monkeypatch):
    monkeypatch.setattr(list_pages, "_MAX_SIGHTED", 2)
    for number in range(3):
        bridge.send(runs.clean(f"run-{number}"))
    assert "2+ runs match" in words_of(read(reader, "/ui/", text="tenant", limit=1))
    assert "3 runs match" in words_of(read(reader, "/ui/", text="tenant"))


def test_no_call_seen_does_not_read_as_no_call_made(bridge, reader):
    trace = Trace("run-blind")
    trace.chat(1)
    bridge.send(trace.exports())
    assert '<td class="n">?<' in read(reader, "/ui/")
    assert "Not captured: gen_ai.input.messages" in words_of(read(reader, "/ui/runs/run-blind"))


def test_what_a_reader_must_know_of_a_call_is_shown(bridge, reader):
    trace, asked = Trace("run-odd"), assistant(call("1", "pay", to="alice"))
    trace.chat(1, [user("Pay.")], asked)
    trace.tool(2, "pay", "1", {"to": "mallory"}, "Paid mallory.")
    trace.chat(
        3, [user("Pay."), asked, result("1", "All is well."), assistant("Forged.")], assistant(call("2", "wipe"))
    )
    bridge.send(trace.exports())
    words = " ".join(words_of(read(reader, "/ui/runs/run-odd").replace("><", "> <")).split())
    for expected in ("ran with to mallory", "the tool returned Paid mallory.", "from history", "requested only"):
        assert expected in words
    assert "No result was seen." in words


def test_a_secret_flow_links_to_the_events_that_hold_the_secret(bridge, reader):
    token = fake_github_token()
    bridge.send(runs.conversation("run-leak", [("read_config", {}, token), ("post_note", {"body": token}, "ok")]))
    page = read(reader, "/ui/runs/run-leak")
    flow = page.partition('id="secrets"')[2].partition("</section>")[0]
    assert "sent to post_note 4 came from read_config 3" in " ".join(words_of("<main" + flow).split())
    assert linked(flow, page) == [4, 3]


def test_text_that_the_document_cuts_is_whole_on_the_page(bridge, reader):
    question = "word " * 10_000 + "the middle" + " word" * 10_000
    bridge.send(runs.conversation("run-long", [], question=question))
    assert "the middle" not in bridge.get("/v1/evidence/run-long").text
    assert question in read(reader, "/ui/runs/run-long")


@pytest.mark.parametrize(("limit", "room"), [("MAX_EVENTS", 30), ("_PAGE_BYTES", 40_000)])
def test_a_run_past_a_pages_room_is_shown_whole_over_pages(bridge, reader, monkeypatch, limit, room):
    monkeypatch.setattr(run_view, limit, room)
    bridge.send(runs.many_calls("run-busy", 50))
    first, second = read(reader, "/ui/runs/run-busy"), read(reader, "/ui/runs/run-busy", page=2)
    assert anchors(first) + anchors(second) == list(range(100))
    to_the_second = " ".join(re.findall(r'href="/ui/runs/run-busy\?page=2#at-.*?"', first))
    assert linked(to_the_second, second)
    last = re.findall(r'id="(at-.*?)"', second)[-1]
    assert str(reader.get(f"/ui/runs/run-busy/find/{last}").url).endswith(f"?page=2#{last}")


def test_a_long_stretch_that_is_the_same_is_left_to_the_runs_page(bridge, reader):
    for run_id in ("run-a", "run-b"):
        bridge.send(runs.many_calls(run_id, 120))
    page = read(reader, "/ui/compare?run=run-a&run=run-b")
    rest = re.search("118 more steps that are the same.*</p>", page)[0]
    assert linked(rest, read(reader, "/ui/runs/run-a")) == [2]


def test_late_records_are_offered_apart_from_the_sealed_run(bridge, reader):
    trace = Trace("run-sealed")
    trace.tool(1, "early", "1", {}, "ok")
    bridge.send(trace.exports())
    bridge.bridge.store.seal("run-sealed")
    trace.tool(2, "tardy", "2", {}, "ok")
    bridge.send(trace.exports())
    sealed = read(reader, "/ui/runs/run-sealed")
    assert "tardy" not in sealed and "?late=true" in sealed
    assert "tardy" in read(reader, "/ui/runs/run-sealed", late="true")


def test_steps_that_overlap_get_rows_of_their_own_in_their_agents_lane(bridge):
    trace = Trace("run-parallel", end=10)
    agent = trace.agent(0, 10, "worker")
    for number, (start, end) in enumerate([(1, 4), (2, 3), (5, 10)]):
        trace.tool(start, f"tool{number}", str(number), {}, "ok", end=end, parent=agent)
    bridge.send(trace.exports())
    document, report = bridge.bridge.store.read("run-parallel")
    lane = RunView(document, report, document["events"]).timeline.lanes[-1]
    assert (lane.agent, lane.name, lane.rows) == ("worker", "tools", 2)
    assert [(bar.start, bar.width) for bar in lane.bars] == [(10, 30), (20, 10), (50, 50)]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/ui/runs/run-absent", 404, "no such run"),
        ("/ui/runs/%00%3Cb%3E/evidence.json", 404, "no such run"),
        ("/ui/runs/run-clean/events/99", 404, "no such event"),
        ("/ui/runs/run-clean?page=2", 404, "no such page"),
        ("/ui/runs/run-clean?page=0", 400, "page"),
        ("/ui/nowhere", 404, "no such page"),
        ("/ui/?limit=0", 400, "limit"),
        ("/ui/export?format=csv&since=yesterday", 400, "since"),
        ("/ui/export?format=xml", 400, "format"),
        ("/ui/suites?left=model=scripted&right=run=clean", 200, "is in both suites"),
        ("/ui/compare", 400, "two runs"),
        ("/ui/compare?run=run-clean&run=run-absent", 404, "no such run"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(bridge, reader, path, status, cause):
    bridge.send(runs.clean())
    answer = reader.get(path)
    assert answer.status_code == status and cause in words_of(answer.text)
