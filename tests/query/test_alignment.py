import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.query import alignment
from otel_bridge.query.alignment import matches, stretches
from otel_bridge.query.word_differences import word_differences


def longest_common(left, right):
    row = [0] * (len(right) + 1)
    for item in left:
        above, row = row, [0]
        for place, other in enumerate(right):
            row.append(above[place] + 1 if item == other else max(above[place + 1], row[-1]))
    return row[-1]


def checked_pairs(left, right):
    found = list(stretches(matches(left, right), len(left), len(right)))
    assert "".join(left[mine] for _, mine, _ in found) == left
    assert "".join(right[its] for _, _, its in found) == right
    pairs = [(left[mine], right[its]) for is_pair, mine, its in found if is_pair]
    assert all(mine == its for mine, its in pairs)
    return pairs


@given(st.text("abc", max_size=30), st.text("abcd", max_size=30))
def test_alignment_covers_both_sides_and_pairs_as_many_as_can_be(left, right):
    assert len(checked_pairs(left, right)) == longest_common(left, right)


@given(st.text("abc", max_size=40), st.text("abcd", max_size=40))
def test_past_the_window_it_still_covers_both_sides_with_equal_pairs(left, right):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignment, "_WINDOW", 6)
        assert len(checked_pairs(left, right)) <= longest_common(left, right)


def marked(left, right):
    return tuple([passage.text for passage in side if passage.differs] for side in word_differences(left, right))


@given(st.text("ab ,\n语", max_size=30), st.text("ab ,\n语", max_size=30))
def test_the_passages_are_the_whole_texts_from_either_side(left, right):
    mine, its = word_differences(left, right)
    assert ["".join(passage.text for passage in side) for side in (mine, its)] == [left, right]
    assert word_differences(right, left) == (its, mine)
    assert (marked(left, right) == ([], [])) == (left == right)


@pytest.mark.parametrize("count", [8_000, 60_000])
def test_of_two_long_texts_only_three_far_words_are_marked(count):
    words = random.Random(1).choices([f"w{number}" for number in range(300)], k=count)
    others = words.copy()
    places = (5, count // 2, count - 5)
    for place in places:
        others[place] = "other"
    assert marked(" ".join(words), " ".join(others)) == ([f" {words[place]}" for place in places], [" other"] * 3)


def test_a_text_with_no_spaces_is_marked_by_the_character():
    assert marked("请支付房租给张三。", "请支付房租给李三。") == (["张"], ["李"])
