"""Redacts raw telemetry on its way to another back end, whatever its dialect. Nothing here knows an SDK or OTLP."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from otel_bridge.processors.masking.contentless import contentless_attributes, contentless_name
from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.redaction import Redactor, Secret, Sweeper

_REMEMBERED_TRACES = 4096

_log = logging.getLogger(__name__)

# Gives back the very object where it changes nothing.
_Change = Callable[[Json], Json]


@dataclass(repr=False, slots=True)
class Part:
    """The free text of a span, a span event, a link, a log, a resource or a scope."""

    # Any form will do, if it is the same each time. "" for a resource or a scope.
    trace_id: str
    name: str = ""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # A log's body, or the message of a span's status.
    body: Any = None


class Scrubber:
    """Thread-safe. It remembers how to find the secrets of recent traces, and masks their bare copies too.

    A bare copy that went out before its secret was first recognised can't be called back.
    """

    def __init__(self, redactor: Redactor, *, content: bool = True, keep_attributes: Iterable[str] = ()) -> None:
        """Without `content`, only names, ids, counts and the attributes in `keep_attributes` stay."""
        self.redactor = redactor
        self._content, self._kept = content, frozenset(keep_attributes)
        self._lock = threading.Lock()
        self._secrets: dict[str, frozenset[Secret]] = {}

    def scrub(self, parts: Sequence[Part]) -> dict[str, frozenset[Secret]]:
        """Changes the parts of one export in place. A value with nothing to hide stays the same object.

        Returns the secrets known for each of their traces. Never raises: a part that can't be scrubbed is emptied.
        """
        traces: dict[str, list[Part]] = {}
        for part in parts:
            traces.setdefault(part.trace_id, []).append(part)
        return {trace_id: self._scrub_trace(trace_id, of_trace) for trace_id, of_trace in traces.items()}

    def _scrub_trace(self, trace_id: str, parts: list[Part]) -> frozenset[Secret]:
        learned: set[Secret] = set()
        for part in parts:
            if not self._content:
                part.attributes, part.body = contentless_attributes(part.attributes, self._kept), None
                part.name = contentless_name(part.name, part.attributes)
            _apply(part, lambda value: self.redactor.value(value, learned))
        if secrets := self._with_earlier(trace_id, learned):
            sweep_parts(parts, Sweeper(self.redactor.key, secrets))
        return secrets

    def _with_earlier(self, trace_id: str, learned: set[Secret]) -> frozenset[Secret]:
        with self._lock:
            secrets = self._secrets.pop(trace_id, frozenset()) | learned
            # What has no trace never ends, so its secrets would pile up.
            if secrets and trace_id:
                self._secrets[trace_id] = secrets
                if len(self._secrets) > _REMEMBERED_TRACES:
                    del self._secrets[next(iter(self._secrets))]
        return secrets


def sweep_parts(parts: Iterable[Part], sweeper: Sweeper) -> None:
    """Masks, in place, the bare copies of known secrets in parts that were scrubbed."""
    for part in parts:
        _apply(part, sweeper.value)


def _apply(part: Part, change: _Change) -> None:
    try:
        part.name, part.body = change(part.name), _changed("", part.body, change)[1]
        part.attributes = dict(_changed(key, value, change) for key, value in part.attributes.items())
    except Exception as error:
        _log.warning("emptied a record that could not be redacted: %s", type(error).__name__)
        part.name, part.attributes, part.body = "unreadable", {}, None


def _changed(key: str, value: Any, change: _Change) -> tuple[str, Any]:
    """The value goes under its key, since a name such as `password` can be all that marks a secret."""
    text = json_value(value)
    inner = decoded(text)
    # JSON is decoded first, and then read as text too: decoding hides the first of two equal keys.
    for form in (text,) if inner is text else (inner, text):
        if (new := change(pair := {key: form})) is not pair:
            ((key, safe),) = new.items()
            return key, safe if form is text else dump(safe)
    return key, value
