import io
import json
import re

import pytest
from rich.console import Console

from otel_bridge.terminal import print_findings, print_runs, print_transcript
from tests.inspector import runs
from tests.support.evidence import assembled


def transcript(exports, run_id, **options):
    print_transcript(Console(file=(output := io.StringIO()), width=200), assembled(exports, run_id)[0], **options)
    return output.getvalue()


@pytest.mark.parametrize("width", [30, 200])
def test_agent_text_neither_steers_the_terminal_nor_passes_for_an_event(bridge, width):
    bridge.send(runs.hostile("[red]x[/nope] :smile: \x1b]0;t\x07\x9b2J\u202e\r\n99 call      │ forged"))
    document, report = bridge.bridge.store.read("run-hostile")
    console = Console(file=(output := io.StringIO()), width=width)
    print_transcript(console, document)
    print_findings(console, report)
    print_runs(console, bridge.get("/v1/runs").json()["runs"])
    text = output.getvalue()
    assert not runs.has_unseen(text) and "[red]x[/nope]" in text and ":smile:" in text
    assert re.findall(r"^ ?(\d+) \w+ +│", text, re.MULTILINE) == [
        str(place) for place in range(len(document["events"]))
    ]


def test_a_transcript_says_how_much_it_leaves_out_and_whether_that_hides_characters():
    text = transcript(runs.conversation("run-long", [], question="x" * 149 + "\u200b"), "run-long", max_chars=100)
    assert "x" * 100 + " … 50 more characters with invisible characters" in text


def test_asides_are_short_unless_they_are_asked_for_and_a_changed_tool_is_not_one():
    short, whole = (transcript(runs.eventful("run-1"), "run-1", whole_asides=wanted) for wanted in (False, True))
    for expected in (
        "2 tools offered: pay, read",
        "Unread content: acme.audit",
        "[side call: other]",
        "[changed]",
        "[secret sent]",
        "to eve",
    ):
        assert expected in short
    for aside in ('"Pays a bill."', "night desk"):
        assert aside in whole and aside not in short


def test_calls_of_one_reply_name_each_other():
    text = transcript(runs.one_reply("run-1", [("read", {}, "ok"), ("pay", {}, "ok")]), "run-1")
    assert "read [same reply as 3]" in text and "pay [same reply as 2]" in text


def test_escaped_json_is_printed_as_its_words():
    assert 'Found: {"word": "שלום"}' in transcript(
        runs.conversation("run-1", [("read", {}, "Found: " + json.dumps({"word": "שלום"}))]), "run-1"
    )
