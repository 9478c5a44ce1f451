"""The forms of run and case ids, and where telemetry carries them."""

import hashlib
import re
from itertools import takewhile

RUN_ATTRIBUTE, CASE_ATTRIBUTE = "aibeat.run_id", "aibeat.case_id"
RUN_HEADER, CASE_HEADER = "x-aibeat-run-id", "x-aibeat-case-id"
RUN_PATTERN, MAX_RUN_CHARS = "run-[a-z0-9][a-z0-9-]*", 160
CASE_PATTERN, MAX_CASE_CHARS = "case-[a-z0-9][a-z0-9-]*", 200
UNASSIGNED_CASE = "case-unassigned"
# Holds the GenAI logs that name no trace, no run and no session.
UNTRACED_RUN = "run-untraced"

_RUN, _CASE = re.compile(RUN_PATTERN), re.compile(CASE_PATTERN)
_WORD = re.compile("[a-z0-9]+")
# What follows one of these, or a longer word, may be a credential, and an id is never redacted.
_PLAIN_START, _MAX_WORD_CHARS = re.compile(r"(?:[\w./\[\] #-]|::)*"), 15
_MAX_STEM_CHARS, _DIGEST_CHARS = 80, 12


def is_run_id(value: object) -> bool:
    return isinstance(value, str) and len(value) <= MAX_RUN_CHARS and _RUN.fullmatch(value) is not None


def is_case_id(value: object) -> bool:
    return isinstance(value, str) and len(value) <= MAX_CASE_CHARS and _CASE.fullmatch(value) is not None


def name_in(value: object) -> str | None:
    """What an attribute or a header gives as an id. None if it is blank, or neither text nor a whole number."""
    return str(value) if type(value) in (str, int) and str(value).strip() else None


def as_run_id(name: str) -> str:
    """A legal id as it is. Any other name gets one of its own, always the same: `run-user-task-1-<digest>`."""
    return name if is_run_id(name) else _made_legal("run", name)


def as_case_id(name: str) -> str:
    """As `as_run_id`."""
    return name if is_case_id(name) else _made_legal("case", name)


def original_names(run_name: str, case_name: str) -> dict[str, str]:
    """As labels, those of the two that are not their own ids."""
    names = {} if is_run_id(run_name) else {RUN_ATTRIBUTE: run_name}
    return names if is_case_id(case_name) else names | {CASE_ATTRIBUTE: case_name}


def run_of_session(session_id: str) -> str:
    """`run-<session id>`, made legal if need be. It is "" where there is no session."""
    return as_run_id(f"run-{session_id}") if session_id else ""


def run_of_case(run_id: str, case_id: str) -> str:
    """The id of the part of a run that one case has to itself."""
    return as_run_id(f"{run_id}-{case_id}")


def _made_legal(prefix: str, name: str) -> str:
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_CHARS]
    plain = _PLAIN_START.match(name[: 2 * _MAX_STEM_CHARS].lower())
    words = takewhile(lambda word: len(word) <= _MAX_WORD_CHARS, _WORD.findall(plain[0] if plain else ""))
    stem = "-".join(words).removeprefix(f"{prefix}-")[:_MAX_STEM_CHARS].rstrip("-")
    return "-".join(filter(None, (prefix, stem, digest)))
