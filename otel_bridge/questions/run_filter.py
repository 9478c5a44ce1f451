"""A question put to many runs. Each run matches, does not, or can't be judged: a gap never reads as "no"."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timezone
from functools import cached_property
from typing import Any, NamedTuple, get_args

from otel_bridge.processors.model.ids import as_case_id, as_run_id
from otel_bridge.processors.report.capture_report import CaptureStatus
from otel_bridge.questions.facets import FLAGS, FLAGS_OF_CONTENT, WILDCARD, Facets, flag_bits, flags_of, needle_of
from otel_bridge.questions.seen import PARTS
from otel_bridge.questions.sought import checked_value
from otel_bridge.questions.summary import Summary

MAX_NAMES, MAX_NAME_CHARS = 50, 1000
CHOICES = {"status": get_args(CaptureStatus), "flag": tuple(FLAGS), "within": tuple(PARTS)}
LISTS = ("run", "case_id", "emitter", "tool", "model", "agent", "label", *CHOICES)
# What may choose a suite, beside a label.
_SELECTORS = ("run", "emitter", "status", "since", "until")
_NAMED_AS_LABELS = {"model": "models", "agent": "agents"}
_PLAINLY_NAMED = {"emitter": "emitters", "model": "models", "agent": "agents"}

OPEN_BIT = flag_bits(["open"])

# Passed if any of these facets holds its needle.
NameTest = list[tuple[str, str]]


class FilterError(ValueError):
    def __init__(self, name: str, fault: str) -> None:
        super().__init__(f"{name}: {fault}")
        self.name, self.fault = name, fault


class Tests(NamedTuple):
    """A run must pass all of them."""

    names: list[NameTest]
    flags: int

    def are_passed_by(self, facets: Facets) -> bool:
        return facets.flags & self.flags == self.flags and all(_passes(facets, test) for test in self.names)


class LabelTest(NamedTuple):
    test: NameTest
    # What the labels hold if they have its key. Empty for a model or an agent, which don't wait for the run's end.
    key: str

    def may_be_passed_by(self, facets: Facets) -> bool:
        """Labels mostly come with the root span, which is the last to arrive."""
        return _passes(facets, self.test) or (bool(facets.flags & OPEN_BIT) and self.key not in facets.labels)


def _passes(facets: Facets, test: NameTest) -> bool:
    return any(needle in getattr(facets, facet) for facet, needle in test)


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """A run must pass every field that is given. Raises FilterError.

    Of several values one will do, but every flag must hold, and every key among the labels. Names are compared without
    letter case and outer spaces, and may have `*` at either end. Make one from looser values with `narrowed`.
    """

    # Part of its id, or the name that its telemetry gave it.
    run: tuple[str, ...] = ()
    case_id: tuple[str, ...] = ()
    status: tuple[str, ...] = ()
    emitter: tuple[str, ...] = ()
    # As it was asked for, or as it ran.
    tool: tuple[str, ...] = ()
    model: tuple[str, ...] = ()
    agent: tuple[str, ...] = ()
    # `key=value`, or a key alone.
    label: tuple[str, ...] = ()
    flag: tuple[str, ...] = ()
    # Bounds on `started_at`, in its own form. `until` is exclusive.
    since: str | None = None
    until: str | None = None
    # Both are found in plain, encoded or masked, and `text` also in another letter case. `value` may be a secret.
    text: str | None = None
    value: str | None = field(default=None, repr=False)
    # Where to look for either. With `tool`, arguments and results are those of that tool.
    within: tuple[str, ...] = ()
    # In place of the runs that match, those that could not be judged.
    unjudged: bool = False

    def __post_init__(self) -> None:
        cleaned: dict[str, object] = {name: _names(name, getattr(self, name)) for name in LISTS}
        cleaned |= {name: _stamp(name, getattr(self, name)) for name in ("since", "until")}
        cleaned["text"] = (self.text or "").strip() or None
        for name, value in cleaned.items():
            object.__setattr__(self, name, value)
        for name in ("text", "value"):
            try:
                if (sought := getattr(self, name)) is not None:
                    checked_value(sought)
            except ValueError as error:
                raise FilterError(name, str(error)) from None
        if self.text and self.value:
            raise FilterError("text", "look for a text or for a value, not for both")

    def narrowed(self, **given: Any) -> "RunFilter":
        """With these fields too. A list may be one name, labels may be a dict, and a time may be a datetime."""
        if taken := [name for name in given if name not in ("label", "flag") and getattr(self, name, None)]:
            raise FilterError(taken[0], "it is given twice")
        if isinstance(labels := given.get("label"), dict):
            given["label"] = [f"{key}={value}" for key, value in labels.items()]
        added = RunFilter(**given)
        # It would let every run pass.
        if blank := [name for name in given if name not in added.given and name != "unjudged"]:
            raise FilterError(blank[0], "it must not be blank")
        both: dict[str, Any] = {"label": self.label + added.label, "flag": self.flag + added.flag}
        return replace(self, **added.given | both)

    def selecting(self, selectors: Iterable[str]) -> "RunFilter":
        """Narrowed by `KEY=VALUE` pairs. A key is a label's, unless it is run, emitter, status, since or until."""
        given: dict[str, Any] = {}
        for selector in selectors:
            key, _, value = (part.strip() for part in selector.partition("="))
            if key in _SELECTORS and value:
                given[key] = [*given.get(key, ()), value] if key in LISTS else value
            else:
                given.setdefault("label", []).append(value if key == "label" and value else selector)
        return self.narrowed(**given)

    def loosened(self) -> "RunFilter":
        """With part of each name enough: for when the names as they are find nothing."""
        names = ("case_id", "emitter", "tool", "model", "agent", "label")
        parts: dict[str, Any] = {name: [f"*{one.strip(WILDCARD)}*" for one in getattr(self, name)] for name in names}
        return replace(self, **parts)

    @property
    def given(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name))}

    @property
    def sought(self) -> str | None:
        return self.text or self.value

    @property
    def asks_about_content(self) -> bool:
        """Whether a gap can leave it open."""
        return bool(self.sought or self.content_tests.names or self.content_tests.flags)

    @cached_property
    def plain_tests(self) -> Tests:
        """Those that any run can answer."""
        names = [_any_of(facet, getattr(self, name)) for name, facet in _PLAINLY_NAMED.items()]
        names.append(
            _any_of("run_id", [form for run in self.run for form in (f"*{run.strip(WILDCARD)}*", as_run_id(run))])
        )
        names.append(_any_of("case_id", [form for case in self.case_id for form in (case, as_case_id(case))]))
        names += [label.test for label in _label_tests(self.label) if not label.key]
        flags = (flag for flag in self.flag if flag not in FLAGS_OF_CONTENT)
        return Tests([test for test in names if test], flag_bits(flags))

    @cached_property
    def label_tests(self) -> list[LabelTest]:
        return [label for label in _label_tests(self.label) if label.key]

    @cached_property
    def content_tests(self) -> Tests:
        """Those that a run with a gap may pass unseen."""
        names = [label.test for label in self.label_tests] + ([_any_of("tools", self.tool)] if self.tool else [])
        return Tests(names, flag_bits(flag for flag in self.flag if flag in FLAGS_OF_CONTENT))

    def concerns(self, facets: Facets) -> bool:
        """Whether nothing that is known for certain rules the run out."""
        return (
            (not self.status or facets.status in self.status)
            and (self.since is None or facets.started_at >= self.since)
            and (self.until is None or facets.started_at < self.until)
            and self.plain_tests.are_passed_by(facets)
            and all(label.may_be_passed_by(facets) for label in self.label_tests)
        )


@dataclass
class RunTotals:
    """How many runs match, how many could not be judged, and how many of those that match have each flag."""

    matched: int = 0
    unjudged: int = 0
    flags: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FLAGS, 0))

    def add(self, summary: Summary) -> None:
        self.matched += 1
        for flag in flags_of(summary):
            self.flags[flag] += 1

    def __add__(self, other: "RunTotals") -> "RunTotals":
        flags = {flag: self.flags[flag] + other.flags[flag] for flag in FLAGS}
        return RunTotals(self.matched + other.matched, self.unjudged + other.unjudged, flags)


def _any_of(facet: str, patterns: Iterable[str]) -> NameTest:
    return [(facet, needle_of(pattern)) for pattern in dict.fromkeys(patterns)]


def _label_tests(labels: Iterable[str]) -> list[LabelTest]:
    by_key: dict[str, LabelTest] = {}
    for label in labels:
        key, is_pair, value = (part.strip() for part in label.casefold().partition("="))
        any_value = key if key.endswith(WILDCARD) else f"{key}=*"
        facet = _NAMED_AS_LABELS.get(key.lstrip(WILDCARD))
        test = by_key.setdefault(key, LabelTest([], "" if facet else needle_of(any_value))).test
        test += _any_of("labels", [f"{key}={value}" if is_pair else any_value])
        test += _any_of(facet, [value if is_pair else WILDCARD]) if facet else []
    return list(by_key.values())


def _names(name: str, given: str | Iterable[str] | None) -> tuple[str, ...]:
    """A blank one, as a form sends it, counts as absent."""
    listed = [given] if isinstance(given, str) else given or ()
    names = tuple(dict.fromkeys(stripped for one in listed if (stripped := one.strip())))
    if len(names) > MAX_NAMES or any(len(one) > MAX_NAME_CHARS for one in names):
        raise FilterError(name, f"give at most {MAX_NAMES}, of at most {MAX_NAME_CHARS:,} characters each")
    if choices := CHOICES.get(name):
        names = tuple(one.lower().replace("-", "_") for one in names)
        if not set(names) <= set(choices):
            raise FilterError(name, f"it must be one of {', '.join(choices)}")
    return names


def _stamp(name: str, given: str | datetime | None) -> str | None:
    if not given:
        return None
    # It takes long to load.
    from pydantic import TypeAdapter

    try:
        moment = TypeAdapter(datetime).validate_python(given.strip() if isinstance(given, str) else given)
        moment = moment.astimezone(timezone.utc) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise FilterError(name, "it must be a time such as 2027-01-31 or 2027-01-31T09:00") from None
    return moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
