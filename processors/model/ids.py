"""The forms of run and case ids, and where telemetry carries them."""

import re

RUN_ATTRIBUTE, CASE_ATTRIBUTE = "aibeat.run_id", "aibeat.case_id"
RUN_HEADER, CASE_HEADER = "x-aibeat-run-id", "x-aibeat-case-id"
RUN_PATTERN, MAX_RUN_CHARS = "run-[a-z0-9][a-z0-9-]*", 160
CASE_PATTERN, MAX_CASE_CHARS = "case-[a-z0-9][a-z0-9-]*", 200
UNASSIGNED_CASE = "case-unassigned"
# Holds the GenAI logs that name neither a trace nor a run.
UNTRACED_RUN = "run-untraced"

_RUN, _CASE = re.compile(RUN_PATTERN), re.compile(CASE_PATTERN)


def is_run_id(value: object) -> bool:
    return isinstance(value, str) and len(value) <= MAX_RUN_CHARS and _RUN.fullmatch(value) is not None


def is_case_id(value: object) -> bool:
    return isinstance(value, str) and len(value) <= MAX_CASE_CHARS and _CASE.fullmatch(value) is not None
