"""Lines up two sequences by a longest common subsequence.

difflib takes cubic time on many equal items, and an agent in a loop gives just that.
"""

from collections.abc import Hashable, Iterator, Sequence

# Memory grows with the product of the lengths: 50 MB at this many on both sides.
MAX_ITEMS = 20_000


def stretches(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[bool, range, range]]:
    """Covers both in order. Each stretch is one pair of equal items (True), or all that lies between two pairs."""
    mine = its = 0
    for left_place, right_place in [*_matches(left, right), (len(left), len(right))]:
        if left_place > mine or right_place > its:
            yield False, range(mine, left_place), range(its, right_place)
        mine, its = left_place + 1, right_place + 1
        if left_place < len(left):
            yield True, range(left_place, mine), range(right_place, its)


def _matches(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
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
