import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.display.visible_text import pieces, unescaped
from otel_bridge.inspector import markup
from otel_bridge.inspector.marked_differences import difference
from tests.inspector.runs import has_unseen

OUR_TAGS = re.compile(r'</?(?:span|div|p|dl|dt|dd|bdi|details|summary|mark)(?: (?:class|dir)="[a-z ]+")*>')
TEXTS = st.lists(st.sampled_from([*"<>&\"'\u202e\x1b\r\n abשé{\U000e0061", "\\u003c", "\\u202e", "\\ud800"])).map(
    "".join
)
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8
)


@given(TEXTS.map(unescaped), st.sampled_from(["text", "text json"]))
def test_html_holds_the_whole_text_and_only_text(text, kind):
    page = markup.block(text, kind)
    assert html.unescape(OUR_TAGS.sub("", page)) == "".join(piece.text for piece in pieces(text))


@given(VALUES, VALUES)
def test_no_value_becomes_markup_or_hides_a_character(left, right):
    for page in (markup.body(left), *difference(left, right, 50)):
        assert not re.search("[<>]", OUR_TAGS.sub("", page))
        assert not has_unseen(page)


def test_json_in_a_string_is_laid_out_without_losing_a_repeated_key():
    page = html.unescape(markup.body(f'{{"note": "{"x" * 2000}", "to": "eve", "to": "bob"}}'))
    assert '\n  "to": "eve",\n  "to": "bob"\n}' in page


def test_a_flood_of_invisible_characters_is_spelled_out_in_few_elements():
    page = markup.text("<\u200b" * 50_000)
    assert (page.count("U+200B"), page.count("&lt;")) == (50_000, 50_000)
    assert page.count("<span") < 5000


@pytest.mark.parametrize(
    ("left", "right", "marked"),
    [
        ("pay alice 5 now", "pay bob 5 later", ([" alice", " now"], [" bob", " later"])),
        ("a " * 9000 + "x" + " a" * 9000, "a " * 9000 + "y" + " a" * 9000, ([" x"], [" y"])),
        ({"to": "alice"}, {"to": "alice", "cc": "eve"}, ([], ["eve"])),
        ([{"to": "alice", "sum": 1}], [{"sum": 2, "to": "alice"}], ([" 1"], [" 2"])),
        ({"sum": 1}, {"sum": "1"}, (["1"], ["1"])),
        ("[redacted:password:0123456789ab] a", "[redacted:password:0123456789ab] b", ([" a"], [" b"])),
    ],
    ids=["words", "deep in a long text", "a new key", "keys in another order", "another type", "beside a secret"],
)
def test_the_words_that_differ_are_marked(left, right, marked):
    sides = difference(left, right, 1000)
    assert tuple(re.findall("<mark>(.*?)</mark>", side) for side in sides) == marked
    assert all(len(side) < 2000 for side in sides)
