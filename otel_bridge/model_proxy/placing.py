"""Which run and trace a model call belongs to."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

from otel_bridge.processors.model.ids import CASE_HEADER, RUN_HEADER, UNASSIGNED_CASE, as_case_id, run_of_case

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-")
OPENCODE_SESSION_HEADER = "x-opencode-session-id"
# Claude Code's, Codex's and opencode's.
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", OPENCODE_SESSION_HEADER)


@dataclass(frozen=True)
class Placement:
    trace_id: str
    parent_id: str
    run_id: str | None = None
    case_id: str | None = None
    # A call's headers can't take it out of this run.
    is_fixed: bool = False


def session_of(headers: Mapping[str, str]) -> str:
    return next((headers[name] for name in _SESSION_HEADERS if headers.get(name)), "")


def run_session_of(headers: Mapping[str, str]) -> str:
    """The session that is the call's run. opencode gives each sub-agent a session of its own."""
    return headers.get("x-opencode-parent-session-id") or session_of(headers)


def _run_named_in(headers: Mapping[str, str], own: Placement | None) -> str | None:
    """Within a run that leaves its case unassigned, a case that is named has a run of its own."""
    run_id, case_id = headers.get(RUN_HEADER), headers.get(CASE_HEADER) or UNASSIGNED_CASE
    if own and own.run_id and run_id in (None, own.run_id) and own.case_id == UNASSIGNED_CASE != case_id:
        return run_of_case(own.run_id, as_case_id(case_id))
    return run_id


def place_of(headers: Mapping[str, str], own: Placement | None) -> Placement:
    """`own` is the run that has the proxy to itself, if one has."""
    run_id = _run_named_in(headers, own)
    if own and (own.is_fixed or run_id in (None, own.run_id)):
        place = own
    else:
        # Calls that belong together share a trace, so that their history is read and stored once.
        digest = hashlib.sha256((run_id or run_session_of(headers) or secrets.token_hex()).encode()).hexdigest()
        place = Placement(digest[:32], digest[32:48], run_id, headers.get(CASE_HEADER))
    if parent := _TRACEPARENT.match(headers.get("traceparent", "")):
        return replace(place, trace_id=parent[1], parent_id=parent[2])
    return place
