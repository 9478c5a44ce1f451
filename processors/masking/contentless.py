"""What is left of telemetry when its content is taken out.

This is a list of what may stay, not of what must go, so it holds for dialects and keys that nobody has seen yet.
"""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

_MAX_LABEL_CHARS = 256
# Keys whose values name or classify something, and are not written by a user, a model or a tool.
_LABELS = re.compile(
    r"""
    aibeat\.(run|case)_id | (error|exception)\.type | exception\.escaped | event\.name | session\.id
    | gen_ai\.(system | (operation|provider|agent|tool|workflow)\.name | (request|response)\.model
        | (agent|conversation|response|tool\.call|data_source)\.id | (tool|output)\.type | response\.finish_reasons?)
    | openinference\.(span\.kind|project\.name) | llm\.(model_name|provider|system|finish_reason|request\.type)
    | (tool|agent)\.name | embedding\.model_name | traceloop\.span\.kind | langsmith\.span\.kind | logfire\.span_type
    | langfuse\.observation\.(type|level|model\.name) | mlflow\.(spanType|llm\.model|traceRequestId)
    | ai\.(operationId | model\.(id|provider) | response\.(id|model|finishReason) | toolCall\.(id|name))
    | mcp\.(method\.name|protocol\.version|session\.id) | rpc\.(system|system\.name|service|method)
    | http\.(method|request\.method|route|scheme|flavor) | url\.scheme | server\.address
    | network\.(transport|type|protocol\.(name|version)) | db\.(system|system\.name|operation\.name)
    | messaging\.(system|operation\.(name|type)) | code\.(function|function\.name|namespace|filepath|file\.path)
    | service\.(name|namespace|version|instance\.id) | telemetry\.(sdk|distro)\.(name|language|version)
    | deployment\.environment(\.name)? | host\.(id|name|arch|type) | os\.(type|version) | container\.(id|name)
    | process\.runtime\.(name|version) | cloud\.(provider|platform|region|availability_zone)
    | k8s\.[a-z]+\.(name|uid) | faas\.(name|version)
    """,
    re.VERBOSE,
)
# Keys whose values may stay if they are numbers. Any other number may be a tool's argument or result.
_MEASURES = re.compile(
    r"""
    (gen_ai\.(usage|aggregated_usage|cost|client|server) | llm\.(token_count|usage|cost) | ai\.usage)\.[\w.]+
    | gen_ai\.request\.(max_tokens|temperature|top_[pk]|(frequency|presence)_penalty|seed|stream|choice\.count)
    | gen_ai\.response\.time_to_first_chunk | operation\.cost | server\.port | process\.pid
    | http\.(status_code|response\.status_code|(request|response)\.body\.size|request\.resend_count)
    | rpc\.grpc\.status_code | code\.(lineno|line\.number)
    """,
    re.VERBOSE,
)
_CODE_NAME = re.compile(r"[A-Za-z_][\w.-]{0,127}", re.ASCII)


@lru_cache(maxsize=4096)
def _kinds_allowed(key: str) -> tuple[type, ...]:
    if _LABELS.fullmatch(key):
        return str, int, float
    return (int, float) if _MEASURES.fullmatch(key) else ()


def _may_stay(key: object, value: object) -> bool:
    if not (isinstance(key, str) and len(key) <= _MAX_LABEL_CHARS and (kinds := _kinds_allowed(key))):
        return False
    items = value if isinstance(value, list | tuple) else (value,)
    return all(isinstance(item, kinds) and len(str(item)) <= _MAX_LABEL_CHARS for item in items)


def contentless_attributes(attributes: Mapping[str, Any], also: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key in also or _may_stay(key, value)}


def contentless_name(name: str, kept: Mapping[str, Any]) -> str:
    """Some emitters name a span after its task or message. So a phrase keeps only the words that `kept` also holds."""
    if not name or _CODE_NAME.fullmatch(name):
        return name
    known = {word for value in kept.values() if isinstance(value, str) for word in value.split()}
    return " ".join(word for word in name.split() if word in known) or "unnamed"
