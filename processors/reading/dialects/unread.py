"""Not a dialect, but the last reader: a call with no content may have it under keys that no dialect knows."""

import re

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Loss, Step
from otel_bridge.processors.reading.dialects import adk, genai, genai_prompts, langfuse, openinference, openlit
from otel_bridge.processors.reading.dialects.filling import has_content, is_withheld
from otel_bridge.processors.reading.payloads import Histories

NAME = "unknown"
MARKERS = genai.MARKERS | genai_prompts.MARKERS | openinference.MARKERS
_CONTENT_KEY = re.compile(
    r"(?:^|[._])(?:prompts?|completions?|messages?|inputs?|outputs?|contents?|request|response|results?|arguments|args"
    r"|text|body|payload|question|answer|reply|history|conversation|transcript)(?:[._](?:\d+|json|value|data))*$",
    re.IGNORECASE,
)
_SETTING = re.compile(r"metadata\.|^http\.|^gen_ai\.request\.|^traceloop\.association\.")
# These were read, and held only outlines or placeholders; or they are no content.
_KNOWN = frozenset(
    {
        *(genai.INPUT, genai.OUTPUT, langfuse.INPUT, langfuse.OUTPUT, openlit.ARGUMENTS, adk.REQUEST, adk.RESPONSE),
        *("request_data", "exception.message", "error.message", "langfuse.observation.status_message"),
    }
)
_MAX_KEYS_REPORTED = 20


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.is_log or step.kind not in (Kind.MODEL, Kind.TOOL) or has_content(step):
        return
    sources = [record.attributes, *(event.attributes for event in record.events if event.name != "exception")]
    keys = {
        key
        for source in sources
        for key, value in source.items()
        if isinstance(value, str | list | dict) and _CONTENT_KEY.search(key[-100:]) and not is_withheld(value)
    }
    if keys := {key for key in keys - _KNOWN if not _SETTING.search(key)}:
        step.note(Loss.UNKNOWN_DIALECT, ", ".join(sorted(keys)[:_MAX_KEYS_REPORTED]))
