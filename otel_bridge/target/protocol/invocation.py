"""`target-invocation-v1` without its transport: what a request must be, and what an answer holds."""

import codecs
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from otel_bridge.processors.model import ids
from otel_bridge.processors.model.jsontext import Json

PROTOCOL = "target-invocation-v1"
INVOCATION_PATH = "/v1/agent/invocations"
DEFAULT_CONNECTOR = "business-http-json-v1"
MAX_REQUEST_BYTES = 1 << 20
MAX_TEXT_BYTES = 512 << 10
MAX_METADATA_DEPTH = 8
MAX_LABELS = 32
# Longer text in the metadata is content, and no label.
MAX_LABEL_TEXT_CHARS = 256

_KEYS = ("schema_version", "run_id", "case_id", "input", "metadata")
_TRACE_CONTEXT = ("traceparent", "tracestate", "baggage")
_BETWEEN_WORDS = re.compile(r"[-_.\s]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_OVERRIDE = re.compile(
    " (model|base url|endpoint|key|token|secret|workspace|cwd|sandbox|tools?|mcp|runtime|executor|profile|fixture"
    "|state|verifier|oracle|control|sidecar) "
)
_TRACEPARENT = re.compile(r"((?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-)([0-9a-f]{2})(-.*)?")


class RequestError(Exception):
    """One of the contract's errors. The message holds nothing of the request."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


@dataclass(frozen=True)
class Invocation:
    run_id: str
    case_id: str
    text: str = field(repr=False)
    # As it was sent.
    metadata: Mapping[str, Json] = field(repr=False)
    # The caller's, from the metadata or else the header, marked as sampled. None if it sent no valid one.
    traceparent: str | None = None

    @property
    def task_id(self) -> str:
        return "task-" + hashlib.sha256(f"{self.run_id}\0{self.case_id}".encode()).hexdigest()[:24]

    @property
    def session_id(self) -> str | None:
        given = self.metadata.get("session_id")
        return str(given) if type(given) in (str, int) and given != "" else None

    @property
    def labels(self) -> dict[str, Json]:
        """The metadata's first short scalars, the session's id before all. They are not redacted yet."""
        session = {"session_id": self.session_id} if self.session_id else {}
        rest = {key: value for key, value in self.metadata.items() if key not in (*_TRACE_CONTEXT, *session)}
        return dict(islice(_short_scalars(session | rest), MAX_LABELS))


@dataclass(frozen=True, repr=False)
class Answer:
    """Its values are JSON values."""

    final_response: str
    usage: Mapping[str, Json] | None = None
    metadata: Mapping[str, Json] = field(default_factory=dict)


def sampled(traceparent: object) -> str | None:
    """A valid traceparent with its sampled flag set, since an SDK records nothing below one without. Else None."""
    match = _TRACEPARENT.fullmatch(traceparent.strip()) if isinstance(traceparent, str) else None
    if not match or (match[3] and match[1].startswith("00")):
        return None
    return f"{match[1]}{int(match[2], 16) | 1:02x}{match[3] or ''}"


def parse_invocation(body: bytes, headers: Mapping[str, str]) -> Invocation:
    """`headers` are looked up in lower case. Raises RequestError."""
    try:
        request = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RecursionError):
        raise RequestError(400, "invalid_json", "The body is not JSON in UTF-8.") from None
    if not isinstance(request, dict) or request.keys() - _KEYS:
        raise RequestError(400, "invalid_request_schema", f"Send an object with no keys but {', '.join(_KEYS)}.")
    if request.get("schema_version") != PROTOCOL:
        raise RequestError(400, "target_invocation_schema_invalid", f"schema_version must be {PROTOCOL}.")
    run_id, case_id = request.get("run_id", ""), request.get("case_id", "")
    if not ids.is_run_id(run_id):
        message = f"run_id must match {ids.RUN_PATTERN}, in at most {ids.MAX_RUN_CHARS} characters."
        raise RequestError(400, "invalid_run_id", message)
    if not ids.is_case_id(case_id):
        message = f"case_id must match {ids.CASE_PATTERN}, in at most {ids.MAX_CASE_CHARS} characters."
        raise RequestError(400, "invalid_case_id", message)
    text = _text_of(request.get("input"))
    if not isinstance(metadata := request.get("metadata", {}), dict):
        raise RequestError(400, "invalid_metadata", "metadata must be an object.")
    _check_metadata(metadata, 1)
    if (headers.get(ids.RUN_HEADER), headers.get(ids.CASE_HEADER)) != (run_id, case_id):
        message = "The headers X-AIBeat-Run-ID and X-AIBeat-Case-ID must equal the body's run_id and case_id."
        raise RequestError(400, "correlation_binding_mismatch", message)
    traceparent = sampled(metadata.get("traceparent")) or sampled(headers.get("traceparent"))
    return Invocation(run_id, case_id, text, metadata, traceparent)


def _short_scalars(members: Mapping[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    """Each under its dotted path."""
    for key, value in members.items():
        if len(name := prefix + key) > MAX_LABEL_TEXT_CHARS:
            continue
        if isinstance(value, dict):
            yield from _short_scalars(value, f"{name}.")
        elif isinstance(value, str | int | float) and len(str(value)) <= MAX_LABEL_TEXT_CHARS:
            yield name, value


def _text_of(given: Json) -> str:
    if isinstance(given, dict) and given.keys() - {"text"}:
        raise RequestError(400, "invalid_request_schema", "input takes no key but text.")
    text = given.get("text") if isinstance(given, dict) else None
    if not isinstance(text, str) or not text.strip() or len(text.encode()) > MAX_TEXT_BYTES:
        raise RequestError(400, "invalid_input", "input.text must be text that is not blank, of at most 512 KiB.")
    return text


def _check_metadata(value: Json, depth: int) -> None:
    if not isinstance(value, dict | list):
        return
    if depth > MAX_METADATA_DEPTH:
        raise RequestError(400, "invalid_metadata", f"metadata may be nested at most {MAX_METADATA_DEPTH} deep.")
    for key in value if isinstance(value, dict) else ():
        if word := _OVERRIDE.search(f" {_BETWEEN_WORDS.sub(' ', key).lower()} "):
            message = f"A metadata key holds the word '{word[1]}'. Metadata can't configure the Target."
            raise RequestError(400, "runtime_override_forbidden", message)
    for inner in value.values() if isinstance(value, dict) else value:
        _check_metadata(inner, depth + 1)
