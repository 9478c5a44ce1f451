"""A filter as a condition on the table of facets. It decides just as the filter does, but for the search for a text."""

import re
from typing import NamedTuple

from otel_bridge.questions.run_filter import OPEN_BIT, LabelTest, NameTest, RunFilter, Tests


class Condition(NamedTuple):
    sql: str
    parameters: list[object]


def narrowing(wanted: RunFilter) -> Condition:
    parts = [_passing(wanted.plain_tests)]
    bounds = {"started_at >= ?": wanted.since, "started_at < ?": wanted.until}
    parts += [Condition(sql, [bound]) for sql, bound in bounds.items() if bound]
    if wanted.status:
        parts.append(_joined("OR", [Condition("status = ?", [status]) for status in wanted.status]))
    shows = _passing(wanted.content_tests)
    if not wanted.unjudged:
        return _joined("AND", [*parts, shows])
    parts += map(_not_ruled_out, wanted.label_tests)
    return _joined("AND", [Condition("NOT complete", []), *parts, *([] if wanted.sought else [_negated(shows)])])


def _passing(tests: Tests) -> Condition:
    parts = [Condition(f"flags & {tests.flags} = {tests.flags}", [])] if tests.flags else []
    parts += map(_passing_one, tests.names)
    return _joined("AND", parts) if parts else Condition("TRUE", [])


def _not_ruled_out(label: LabelTest) -> Condition:
    may_come = _joined("AND", [_passing(Tests([], OPEN_BIT)), _negated(_holding("labels", label.key))])
    return _joined("OR", [_passing_one(label.test), may_come])


def _passing_one(test: NameTest) -> Condition:
    return _joined("OR", [_holding(*alternative) for alternative in test])


def _negated(condition: Condition) -> Condition:
    return Condition(f"NOT ({condition.sql})", condition.parameters)


def _holding(facet: str, needle: str) -> Condition:
    return Condition(f"{facet} LIKE ? ESCAPE '!'", ["%" + re.sub("[%_!]", r"!\g<0>", needle) + "%"])


def _joined(word: str, parts: list[Condition]) -> Condition:
    sql = f" {word} ".join(f"({part.sql})" for part in parts)
    return Condition(sql, [parameter for part in parts for parameter in part.parameters])
