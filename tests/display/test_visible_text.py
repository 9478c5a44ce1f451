import json
import sys
import unicodedata

import pytest

from otel_bridge.display.visible_text import direction_of, has_hidden, pieces, unescaped
from tests.inspector.runs import UNSEEN_CATEGORIES

TAGS = "".join(chr(0xE0000 + ord(letter)) for letter in "pay eve")


def shown(text):
    return "".join(piece.text for piece in pieces(text))


def test_every_control_and_format_character_is_made_visible():
    unseen = {chr(code) for code in range(sys.maxunicode + 1) if unicodedata.category(chr(code)) in UNSEEN_CATEGORIES}
    assert unseen & set(shown("".join(sorted(unseen)))) == {"\n", "\t"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pay\u202egnp.exe", "pay⟨U+202E⟩gnp.exe"),
        ("a" + "\u200b" * 500 + "\ufe01b", "a⟨U+200B×500 U+FE01⟩b"),
        (f"hi{TAGS}", "hi⟨hidden text: pay eve⟩"),
        ("safe\rrm -rf", "safe⟨U+000D⟩rm -rf"),
        ("one\r\ntwo\tthree", "one\ntwo\tthree"),
        ("⚠\ufe0f\ufe0f", "⚠⟨U+FE0F×2⟩"),
        ("pass\u200dword", "pass⟨U+200D⟩word"),
        ("\u200cمی\u200c\u200cخواهم\u200c", "⟨U+200C⟩می⟨U+200C×2⟩خواهم⟨U+200C⟩"),
    ],
)
def test_hidden_text_is_spelled_out(text, expected):
    assert shown(text) == expected


@pytest.mark.parametrize(
    "text", ["naïve 日本語 שלום مرحبا", "⚠️ 👍 1️⃣", "می\u200cخواهم", "क्\u200dष", "അവന്\u200d വന്നു", "👩\u200d💻 🏳️\u200d🌈"]
)
def test_ordinary_text_is_left_with_the_joiners_that_spell_it(text):
    assert shown(text) == text


@pytest.mark.parametrize(
    "value", [{"to": "שלום", "note": TAGS}, ["😀", 'a "b" \\ é'], {"text": "\\u05e9 is how it is written"}]
)
def test_json_shows_the_characters_that_it_escapes(value):
    assert unescaped(json.dumps(value)) == json.dumps(value, ensure_ascii=False)


def test_json_within_json_and_json_cut_short_are_unescaped_too():
    assert has_hidden(json.dumps([{"text": json.dumps({"note": TAGS})}]))
    assert unescaped(json.dumps({"a": "é", "b": "éé"})[:-4]).startswith('{"a": "é", "b": ')


@pytest.mark.parametrize("text", ['mark = "\\u202e"', '{"a": "\\u005bredacted:password:0123456789ab]"}'])
def test_source_code_and_an_escaped_imitation_of_a_placeholder_stay_as_written(text):
    assert unescaped(text) == text


@pytest.mark.parametrize(
    ("text", "direction"),
    [
        ("Alice أرسلت الملف", "rtl"),
        ("שלום means peace and hello", "ltr"),
        ("ראה https://docs.example/a/b/c/d", "rtl"),
        ("", "ltr"),
    ],
)
def test_a_text_runs_the_way_of_most_of_its_words(text, direction):
    assert direction_of(text) == direction
