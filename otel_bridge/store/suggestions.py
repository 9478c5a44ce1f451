"""The names that a form can offer for each filter."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import msgspec

from otel_bridge.questions.facets import label_pairs
from otel_bridge.questions.summary import Summary
from otel_bridge.store.database import Database
from otel_bridge.store.summaries import VERSION

_MOST = 200
# Each filter's facet, and its names as a summary spells them.
_FILTERS: dict[str, tuple[str, Callable[[Summary], list[str]]]] = {
    "case_id": ("case_id", lambda summary: [summary["case_id"]]),
    "emitter": ("emitters", lambda summary: summary["emitters"]),
    "tool": ("tools", lambda summary: summary["tools"] + summary["ran_as"]),
    "model": ("models", lambda summary: summary["models"]),
    "agent": ("agents", lambda summary: summary["agents"]),
    "label": ("labels", label_pairs),
}


def suggestions_of(database: Database, newest: list[Summary]) -> dict[str, list[str]]:
    """`newest` are given, since the summaries of the newest runs may not be kept yet."""
    suggested = {}
    for name, (facet, names_in) in _FILTERS.items():
        names = dict.fromkeys(one for summary in newest + _unlike_in(database, facet) for one in names_in(summary))
        suggested[name] = sorted(islice(names, _MOST))
    return suggested


def _unlike_in(database: Database, facet: str) -> list[Summary]:
    """The newest summary with each value of the facet."""
    latest = f"SELECT max(id) FROM facets GROUP BY {facet} ORDER BY 1 DESC LIMIT {_MOST}"
    query = f"SELECT summary FROM runs WHERE id IN ({latest}) AND summary_version = {VERSION} ORDER BY id DESC"
    summaries = []
    with database.read(snapshot=False) as connection:
        for text in connection.column(query):
            with suppress(msgspec.DecodeError):
                summaries.append(msgspec.json.decode(text or "", type=Summary))
    return summaries
