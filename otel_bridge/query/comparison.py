"""Two runs lined up row by row.

Swapping the runs only swaps the sides. Ids, times, the order of keys and the order of parallel calls are no
differences. Nor is anything that one run's gaps may hide: that is `unknown`, and never `same`.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from otel_bridge.display.entries import Entry
from otel_bridge.processors.model.contract import Event
from otel_bridge.query.alignment import matches, stretches
from otel_bridge.query.comparable import Claim, Comparable

Verdict = Literal["same", "unknown", "differs"]
_Pair = tuple[Claim | None, Claim | None]
# What lines two rows up. A row for which it gives None takes no part.
_Key = Callable[[Claim], Hashable | None]
# A row is sought among the concurrent ones for at most this far.
_REACH = 500


class Row(NamedTuple):
    """A row of one run or of both."""

    left: Entry | None
    right: Entry | None
    verdict: Verdict
    # On the call alone, whatever came back. None if the row is no call.
    call_verdict: Verdict | None


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    # Each run's, in order of first use.
    models: tuple[list[str], list[str]]
    # Whether either run has a gap that may hide a call.
    may_hide_calls: bool

    @property
    def differences(self) -> list[int]:
        """Places among the rows. The first is where the runs part."""
        return [place for place, row in enumerate(self.rows) if row.verdict == "differs"]

    @property
    def unknowns(self) -> list[int]:
        return [place for place, row in enumerate(self.rows) if row.verdict == "unknown"]

    @property
    def first_other_call(self) -> int | None:
        return next((place for place, row in enumerate(self.rows) if row.call_verdict == "differs"), None)

    @property
    def calls(self) -> Verdict:
        """Whether both made the same calls with the same arguments, whatever came back."""
        return _worst({row.call_verdict for row in self.rows} | {"unknown" if self.may_hide_calls else "same"})

    @property
    def models_differ(self) -> bool:
        left, right = self.models
        return bool(left and right) and set(left) != set(right)


def compare(left_events: list[Event], right_events: list[Event]) -> Comparison:
    """Give uncut events where you have them: a text that was cut counts as not captured."""
    left, right = Comparable(left_events), Comparable(right_events)
    rows = [_judged(mine, its, left, right) for mine, its in _pairs(left, right)]
    _mark_other_replies(rows)
    return Comparison(rows, (left.models, right.models), bool(left.blindness or right.blindness))


def _pairs(left: Comparable, right: Comparable) -> list[_Pair]:
    vague_kinds = {claim.kind for claim in left.claims + right.claims if claim.said is None}
    mine, its = left.in_fixed_order(vague_kinds), right.in_fixed_order(vague_kinds)

    def wording(claim: Claim) -> tuple[str, bytes]:
        # Without arguments, a span at least tells a call that ran from one that was only asked for.
        return claim.kind, bytes([claim.has_span]) if claim.kind in vague_kinds else claim.said or b""

    # Of several equally good alignments, both orders of the runs must choose the same one.
    if list(map(wording, its)) < list(map(wording, mine)):
        return [(second, first) for first, second in _aligned(its, mine, wording, right, left)]
    return _aligned(mine, its, wording, left, right)


def _aligned(mine: list[Claim], its: list[Claim], wording: _Key, left: Comparable, right: Comparable) -> list[_Pair]:
    """First what is equal and in order, then what is equal and moved by chance, then what is of one kind."""
    # Calls come first, so that a message which moved can't make equal calls seem to differ.
    by_wording: list[_Key] = [
        lambda claim: wording(claim) if claim.is_call else None,
        lambda claim: None if claim.is_remark or claim.is_call else wording(claim),
    ]
    pairs = list(_in_order(mine, its, by_wording))
    moved = _moved(pairs, wording, left, right)
    taken = set(moved.values())
    by_kind: list[_Key] = [
        lambda claim: claim.kind if claim.is_call and claim not in moved else None,
        lambda claim: None if claim.is_remark or claim in moved else claim.kind,
        lambda claim: None if claim in moved else claim.kind,
    ]
    aligned: list[_Pair] = []
    lefts: list[Claim] = []
    rights: list[Claim] = []
    for one, other in [*pairs, (None, None)]:
        if one and not other:
            lefts.append(one)
        elif other and not one:
            rights += [] if other in taken else [other]
        else:
            aligned += [(first, moved.get(first, second)) for first, second in _in_order(lefts, rights, by_kind)]
            aligned.append((one, other))
            lefts, rights = [], []
    return aligned[:-1]


def _in_order(mine: list[Claim], its: list[Claim], keys: list[_Key]) -> Iterator[_Pair]:
    """Lines the rows up by the first key, and those between two pairs by the next."""
    if not (keys and mine and its):
        yield from ((claim, None) for claim in mine)
        yield from ((None, claim) for claim in its)
        return
    my_keys, its_keys = ({place: key for place, key in enumerate(map(keys[0], side)) if key} for side in (mine, its))
    my_places, its_places = list(my_keys), list(its_keys)
    found = matches(list(my_keys.values()), list(its_keys.values()))
    places = [(my_places[first], its_places[second]) for first, second in found]
    for is_pair, lefts, rights in stretches(places, len(mine), len(its)):
        if is_pair:
            yield mine[lefts.start], its[rights.start]
        else:
            yield from _in_order(mine[lefts], its[rights], keys[1:])


def _moved(pairs: list[_Pair], wording: _Key, left: Comparable, right: Comparable) -> dict[Claim | None, Claim]:
    """Equal rows that are left over on both sides, where all the pairs between them are concurrent with them."""
    matched: list[tuple[Claim, Claim]] = []
    # Each with the number of pairs before it.
    lefts: list[tuple[int, Claim]] = []
    rights: dict[Hashable, list[tuple[int, Claim]]] = {}
    for one, other in pairs:
        if one and other:
            matched.append((one, other))
        elif one and not one.is_remark:
            lefts.append((len(matched), one))
        elif other:
            rights.setdefault(wording(other), []).append((len(matched), other))
    moved: dict[Claim | None, Claim] = {}
    # Each agent's latest pair that moved: the next must keep its order with that one too.
    latest: dict[str, tuple[Claim, Claim]] = {}
    for rank, one in lefts:
        candidates = rights.get(wording(one), [])
        nearest = bisect_left(candidates, rank, key=lambda candidate: candidate[0])
        for place in range(max(nearest - 1, 0), min(nearest + 1, len(candidates))):
            other_rank, other = candidates[place]
            if abs(rank - other_rank) > _REACH:
                continue
            crossed = matched[min(rank, other_rank) : max(rank, other_rank)]
            if (before := latest.get(one.agent)) and before[1].batch > other.batch:
                crossed.append(before)
            if all(left.are_concurrent(one, first) or right.are_concurrent(other, second) for first, second in crossed):
                moved[one], latest[one.agent] = candidates.pop(place)[1], (one, other)
                break
    return moved


def _judged(mine: Claim | None, its: Claim | None, left: Comparable, right: Comparable) -> Row:
    claim = mine or its
    assert claim
    if mine and its:
        said = _verdict(mine.said, its.said)
        whole = _worst({said, *map(_verdict, mine.outcome, its.outcome)})
    else:
        said = whole = "unknown" if (right if mine else left).may_hide(claim) else "differs"
    if whole == "differs" and not (left.can_vouch_for(claim) and right.can_vouch_for(claim)):
        said = whole = "unknown"
    return Row(mine.entry if mine else None, its.entry if its else None, whole, said if claim.is_call else None)


def _mark_other_replies(rows: list[Row]) -> None:
    """A call that one run made together with another, and the other run only after seeing that one's result."""
    partners: tuple[dict[str, str], dict[str, str]] = ({}, {})
    for place, row in enumerate(rows):
        mine, its = (entry.reply_id if entry and entry.is_call else "" for entry in (row.left, row.right))
        if mine and its and (partners[0].setdefault(mine, its), partners[1].setdefault(its, mine)) != (its, mine):
            rows[place] = row._replace(verdict="differs")


def _verdict(mine: bytes | None, its: bytes | None) -> Verdict:
    if mine is None or its is None:
        return "unknown"
    return "same" if mine == its else "differs"


def _worst(verdicts: set[Verdict | None]) -> Verdict:
    if "differs" in verdicts:
        return "differs"
    return "unknown" if "unknown" in verdicts else "same"
