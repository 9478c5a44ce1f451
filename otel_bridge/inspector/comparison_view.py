"""A comparison of two runs, arranged for its page."""

from itertools import groupby

from markupsafe import Markup

from otel_bridge.display.event_parts import bodies_of
from otel_bridge.inspector import markup
from otel_bridge.inspector.marked_differences import difference
from otel_bridge.inspector.run_view import RunView
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.query.comparable import canonical
from otel_bridge.query.comparison import Row, compare

_Bodies = list[tuple[str, Markup]]
# Shared among the rows. What is past a row's share is left to the runs' own pages.
_PAGE_CHARS = 2_000_000


class ComparisonView:
    def __init__(self, left: RunView, right: RunView) -> None:
        self.left, self.right = left, right
        self.comparison = comparison = compare(left.events, right.events)
        self.differences, self.first_other_call = comparison.differences, comparison.first_other_call
        numbered = groupby(enumerate(comparison.rows), lambda pair: pair[1].verdict != "differs")
        # Stretches of rows, and whether each stretch is without a difference.
        self.groups = [(is_quiet, list(rows)) for is_quiet, rows in numbered]
        self._marked_chars = _PAGE_CHARS // max(len(self.differences), 1)
        self.max_chars = max(_PAGE_CHARS // len(comparison.rows), markup.PREVIEW_CHARS)

    def bodies(self, row: Row) -> tuple[dict[int, _Bodies], dict[int, _Bodies]]:
        """For each side, by sequence, what its events say. Where both sides say something else, that is marked."""
        lefts, rights = (entry.events if entry else [] for entry in (row.left, row.right))
        marks: list[dict[str, tuple[Markup, Markup]]] = [{}, {}]
        if row.verdict == "differs":
            marks[: min(len(lefts), len(rights))] = map(self._marks, lefts, rights)

        def side_of(events: list[Event], side: int) -> dict[int, _Bodies]:
            return {
                event["sequence"]: [
                    (caption, marked[caption][side] if caption in marked else self._plain(value))
                    for caption, value in bodies_of(event)
                ]
                for event, marked in zip(events, marks, strict=False)
            }

        return side_of(lefts, 0), side_of(rights, 1)

    def _marks(self, left: Event, right: Event) -> dict[str, tuple[Markup, Markup]]:
        """By caption. A body that only one side captured is no difference."""
        mine, its = _single_bodies(left), _single_bodies(right)
        return {
            caption: difference(mine[caption], its[caption], self._marked_chars)
            for caption in mine.keys() & its.keys()
            if canonical(mine[caption]) != canonical(its[caption])
        }

    def _plain(self, value: Json) -> Markup:
        return markup.body(value, self.max_chars)


def _single_bodies(event: Event) -> dict[str, Json]:
    bodies = bodies_of(event)
    captions = [caption for caption, _ in bodies]
    return {caption: value for caption, value in bodies if captions.count(caption) == 1}
