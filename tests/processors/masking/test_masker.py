"""No text of a step escapes the rules or the sweep."""

import json
import random
from typing import get_args

import msgspec
import pytest
from msgspec.structs import fields, replace

from otel_bridge.processors.masking.masker import Masker, sweep_steps
from otel_bridge.processors.masking.streams import cut_like
from otel_bridge.processors.masking.text_fields import NOT_FROM_OUTSIDE
from otel_bridge.processors.model.steps import CallPiece, Item, Note, Step, Text
from otel_bridge.redaction import Redactor, Sweeper
from tests.redaction.fakes import KEY, fill, learn, masked, redact

TOKEN, PASSWORD = fill("ghp_<a36>"), fill("<a12>7")


def filled(struct, secret):
    """The struct with the secret in every field that could hold it. A field of a new type fails here."""
    values = {}
    for field in fields(struct):
        if field.name in NOT_FROM_OUTSIDE:
            values[field.name] = "x"
        elif field.type in (str, str | None):
            values[field.name] = json.dumps({"text": secret})
        elif field.type == tuple[Item, ...]:
            values[field.name] = tuple(filled(item, secret) for item in get_args(Item))
        elif field.type == tuple[Note, ...]:
            values[field.name] = (filled(Note, secret),)
        elif isinstance(info := msgspec.inspect.type_info(field.type), msgspec.inspect.LiteralType):
            values[field.name] = info.values[0]
        elif isinstance(info, msgspec.inspect.EnumType):
            values[field.name] = next(iter(field.type))
        else:
            numbers = (int, bool, int | None, CallPiece | None)
            assert field.type in numbers, f"teach the masker about {struct.__name__}.{field.name}"
            values[field.name] = 0
    return struct(**values)


def test_the_rules_reach_every_text_of_a_step():
    Masker(Redactor(key=KEY)).redact(step := filled(Step, TOKEN))
    assert TOKEN.encode() not in msgspec.json.encode(step)


def test_the_sweep_reaches_every_text_of_a_step():
    steps = sweep_steps([filled(Step, PASSWORD)], Sweeper(KEY, learn({"password": PASSWORD})))
    assert PASSWORD.encode() not in msgspec.json.encode(steps)


def said(*texts):
    step = Step("t", "s", "", 0, 0, output=tuple(Text("assistant", text) for text in texts))
    Masker(Redactor(key=KEY)).redact(step)
    return [masked(item.text) for item in step.output]


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([f"It is {TOKEN[:17]}", f"{TOKEN[17:]}, as asked."], ["It is █", ", as asked."]),
        (["It is gh", TOKEN[2:9], TOKEN[9:], " now"], ["It is █", "█", "█", " now"]),
        (["password: ", PASSWORD, "\nok"], ["password: ", "█", "\nok"]),
        ([f"password: {PASSWORD}", "Next, I will log in."], ["password: █", "Next, I will log in."]),
        ([f"a {TOKEN}.", "b", f" {TOKEN}"], ["a █.", "b", " █"]),
    ],
)
def test_a_secret_that_is_cut_over_chunks_goes_and_each_chunk_stays(chunks, expected):
    assert said(*chunks) == expected


def test_a_cut_in_the_history_goes_whatever_was_read_before():
    history = (Text("assistant", TOKEN[:17]), Text("assistant", TOKEN[17:]))
    masker = Masker(Redactor(key=KEY))
    masker.redact(first := Step("t", "s", "", 0, 0, input=history[:1]))
    masker.redact(second := replace(first, input=history))
    assert [masked(item.text) for item in second.input] == ["█", "█"]


@pytest.mark.parametrize("seed", range(20))
def test_chunks_spell_the_masked_whole_and_keep_their_own_words(seed):
    rng = random.Random(seed)
    text = " ".join(rng.choices([TOKEN, f"password={PASSWORD}", "[redacted:a:b]", "and then", "to", "§"], k=12))
    cuts = sorted(rng.sample(range(1, len(text)), 15))
    chunks = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    pieces = cut_like(chunks, redact(text))
    assert "".join(pieces) == redact(text)
    assert [piece.count("§") for piece in pieces] == [chunk.count("§") for chunk in chunks]
