"""A comparison of two runs, arranged for its page."""

from itertools import groupby

from markupsafe import Markup

from otel_bridge.display.event_parts import bodies_of
from otel_bridge.inspector import markup
from otel_bridge.inspector.cards import Marked, compared_side
from otel_bridge.inspector.marked_differences import difference
from otel_bridge.inspector.run_view import RunView
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.query.comparable import canonical
from otel_bridge.query.comparison import Row, compare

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
        self._plain_chars = max(_PAGE_CHARS // len(comparison.rows), markup.PREVIEW_CHARS)

    def sides(self, row: Row) -> Markup:
        """Both halves of a row. Where both runs say something else, the words that differ are marked."""
        mine: list[Marked] = []
        its: list[Marked] = []
        if row.verdict == "differs" and row.left and row.right:
            for marks in map(self._marks, row.left.events, row.right.events):
                mine.append({caption: pair[0] for caption, pair in marks.items()})
                its.append({caption: pair[1] for caption, pair in marks.items()})
        left = compared_side(self.left, row.left, mine, self._plain_chars)
        return left + compared_side(self.right, row.right, its, self._plain_chars)

    def _marks(self, left: Event, right: Event) -> dict[str, tuple[Markup, Markup]]:
        """By caption. A body that only one side captured is no difference."""
        mine, its = _single_bodies(left), _single_bodies(right)
        return {
            caption: difference(mine[caption], its[caption], self._marked_chars)
            for caption in mine.keys() & its.keys()
            if canonical(mine[caption]) != canonical(its[caption])
        }


def _single_bodies(event: Event) -> dict[str, Json]:
    bodies = bodies_of(event)
    captions = [caption for caption, _ in bodies]
    return {caption: value for caption, value in bodies if captions.count(caption) == 1}
