"""Lines up two sequences by a longest common subsequence.

difflib takes cubic time on many equal items, and an agent in a loop gives just that.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence

# The table's memory grows with the product of the lengths: 25 MB at this many on both sides.
_WINDOW = 10_000


def matches(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The places of equal items, in order and each as early as it can be.

    They are as many as can be, but that longer sequences than the window are lined up a window at a time.
    """
    mine = its = 0
    while mine < len(left) and its < len(right):
        if left[mine] == right[its]:
            yield mine, its
            mine, its = mine + 1, its + 1
            continue
        found = _within_window(left[mine : mine + _WINDOW], right[its : its + _WINDOW])
        is_last = max(len(left) - mine, len(right) - its) <= _WINDOW
        step = (_WINDOW // 2, _WINDOW // 2)
        for pair in found:
            yield mine + pair[0], its + pair[1]
            # What lies past the window may suit its second half better.
            if not is_last and max(pair) >= _WINDOW // 2:
                step = (pair[0] + 1, pair[1] + 1)
                break
        if is_last:
            return
        mine, its = mine + step[0], its + step[1]


def _within_window(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The usual table, a row to an integer. It is filled from the ends, so that items match as early as they can."""
    places: dict[Hashable, int] = {}
    for bit, item in enumerate(reversed(right)):
        places[item] = places.get(item, 0) | 1 << bit
    # A set bit says that the common subsequence is as long without that item of `right`.
    rows = [row := (ones := (1 << len(right)) - 1)]
    for item in reversed(left):
        matched = row & places.get(item, 0)
        rows.append(row := ((row + matched) | (row - matched)) & ones)
    mine = its = 0
    while mine < len(left) and its < len(right):
        if left[mine] == right[its]:
            yield mine, its
            mine, its = mine + 1, its + 1
        elif rows[len(left) - mine] >> (len(right) - 1 - its) & 1:
            its += 1
        else:
            mine += 1


def stretches(
    pairs: Iterable[tuple[int, int]], left_count: int, right_count: int
) -> Iterator[tuple[bool, slice, slice]]:
    """Covers two sequences in order. Each stretch is one of the pairs (True), or all that lies between two."""
    mine = its = 0
    for left_place, right_place in [*pairs, (left_count, right_count)]:
        if left_place > mine or right_place > its:
            yield False, slice(mine, left_place), slice(its, right_place)
        mine, its = left_place + 1, right_place + 1
        if left_place < left_count:
            yield True, slice(left_place, mine), slice(right_place, its)
