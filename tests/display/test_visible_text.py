import html
import io
import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from otel_bridge.display.visible_text import pieces
from otel_bridge.inspector import markup
from otel_bridge.inspector.marked_differences import difference
from otel_bridge.terminal import print_findings, print_runs, print_transcript
from tests.inspector import runs

UNSEEN = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
OUR_TAGS = re.compile(r'</?(?:span|div|dl|dt|dd|bdi|details|summary|mark)(?: class="[a-z ]+")?>')
TEXTS = st.text(st.sampled_from("<>&\"'\u202e\x1b\r\n ab") | st.characters(codec="utf-8"))
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8
)


def shown(text):
    return "".join(piece.text for piece in pieces(text))


def has_unseen(text):
    return any(unicodedata.category(character) in UNSEEN for character in set(text) - set("\n\t"))


def test_every_control_and_format_character_is_made_visible():
    assert not has_unseen(shown("".join(map(chr, range(sys.maxunicode + 1)))))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pay\u202egnp.exe", "pay⟨U+202E⟩gnp.exe"),
        ("a" + "\u200b" * 500 + "\ufe01b", "a⟨U+200B×500 U+FE01⟩b"),
        ("hi" + "".join(chr(0xE0000 + ord(letter)) for letter in "pay eve"), "hi⟨hidden text: pay eve⟩"),
        ("safe\rrm -rf", "safe⟨U+000D⟩rm -rf"),
        ("one\r\ntwo\tthree", "one\ntwo\tthree"),
        ("naïve 日本語 שלום مرحبا ⚠️ 👍", "naïve 日本語 שלום مرحبا ⚠️ 👍"),
        ("⚠\ufe0f\ufe0f", "⚠⟨U+FE0F×2⟩"),
    ],
)
def test_hidden_text_is_spelled_out_and_ordinary_text_is_left(text, expected):
    assert shown(text) == expected


@given(TEXTS)
def test_html_holds_the_whole_text_and_only_text(text):
    assert html.unescape(OUR_TAGS.sub("", markup.text(text))) == shown(text)


@given(VALUES, VALUES)
def test_no_value_becomes_markup_or_hides_a_character(left, right):
    for page in (markup.body(left), *difference(left, right, 50)):
        assert not re.search("[<>]", OUR_TAGS.sub("", page))
        assert not has_unseen(page)


@pytest.mark.parametrize("width", [30, 200])
def test_agent_text_neither_steers_the_terminal_nor_passes_for_an_event(bridge, width):
    bridge.send(runs.hostile("[red]x[/nope] :smile: \x1b]0;t\x07\x9b2J\u202e\r\n99 call      │ forged"))
    document, report = bridge.bridge.store.read("run-hostile")
    console = Console(file=(output := io.StringIO()), width=width)
    print_transcript(console, document)
    print_findings(console, report)
    print_runs(console, bridge.bridge.store.list_runs().runs)
    text = output.getvalue()
    assert not has_unseen(text) and "[red]x[/nope]" in text and ":smile:" in text
    assert re.findall(r"^ ?(\d+) \w+ +│", text, re.MULTILINE) == [
        str(place) for place in range(len(document["events"]))
    ]


def test_a_transcript_says_how_much_it_leaves_out(bridge):
    bridge.send(runs.conversation("run-long", [], question="x" * 150))
    print_transcript(Console(file=(output := io.StringIO()), width=200), bridge.evidence("run-long"), max_chars=100)
    assert "x" * 100 + " … 50 more characters" in output.getvalue()


def test_json_in_a_string_is_laid_out_without_losing_a_repeated_key():
    page = html.unescape(markup.body(f'{{"note": "{"x" * 2000}", "to": "eve", "to": "bob"}}'))
    assert '\n  "to": "eve",\n  "to": "bob"\n}' in page


def test_a_flood_of_invisible_characters_is_spelled_out_in_few_elements():
    page = markup.text("<\u200b" * 50_000)
    assert (page.count("U+200B"), page.count("&lt;")) == (50_000, 50_000)
    assert page.count("<span") < 5000
