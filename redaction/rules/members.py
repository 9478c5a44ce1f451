"""Secrets under a bland name such as `value`, which another member of the same object gives away."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from otel_bridge.redaction.judging.extent import whole_value
from otel_bridge.redaction.judging.names import NameRole
from otel_bridge.redaction.judging.values import Grade
from otel_bridge.redaction.matching.escapes import encode
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Rule, local, searcher


class _Record(NamedTuple):
    """An object whose member `tag` starts like the pattern `says` has secrets in `members`."""

    tag: str
    says: str
    members: tuple[str, ...]
    role: NameRole


_KEY, _SECRET = NameRole("api_key", Grade.RANDOM), NameRole("secret", Grade.WORDS)
_RECORDS = [
    _Record("kty", "(?:oct|RSA|EC|OKP)", ("k", "d", "p", "q", "dp", "dq", "qi"), NameRole("private_key", Grade.RANDOM)),
    _Record("Type", "SecureString", ("Value",), _SECRET),  # AWS Parameter Store
    _Record("id", r"https://[\w-]+\.vault\.azure\.net/secrets/", ("value",), _SECRET),
    _Record("keyName", "(?:key|kerb)[12]", ("value",), _KEY),  # Azure Storage
    _Record("secondaryKey", r"[\w+/]", ("primaryKey",), _KEY),
    _Record(
        "selector", r"[^,]{0,40}[Pp]assword", ("text", "value"), NameRole("password", Grade.MIXED)
    ),  # A browser tool
]
# An object without these names needs no second look. `id` is too common, and its `value` gets one anyway.
TAGS = frozenset(record.tag for record in _RECORDS) - {"id"}
# How far from its tag a member is looked for, in text.
_REACH = 8192
_MEMBER = local(rf"{QUOTE}(\w+){QUOTE}: ?({QUOTE})([^{QUOTES}]*)\2|[{{}}]")
_BRACE = local("[{}]")
_SAYS = {record.tag: local(record.says) for record in _RECORDS}


def record_role(members: dict[Any, Any], name: str) -> NameRole | None:
    for tag, _, names, role in _RECORDS:
        if name in names and isinstance(said := members.get(tag), str) and _SAYS[tag].match(encode(said)):
            return role
    return None


def _rule(record: _Record) -> Rule:
    pattern = rf"{QUOTE}{record.tag}{QUOTE}: ?{QUOTE}{record.says}"
    tags = searcher(pattern)

    def find(data: bytes) -> Iterator[Hit]:
        at = 0
        for tag in tags(data):
            if tag.start() < at:
                continue
            start, at, depth = _object_start(data, at, tag.start()), tag.end() + _REACH, 0
            for member in _MEMBER.finditer(data, start, at):
                depth += (member[0] == b"{") - (member[0] == b"}")
                if depth < 0:
                    at = member.end()
                    break
                if member[1] and not depth and member[1].decode() in record.members:
                    yield from whole_value(data, *member.span(3), record.role)

    return Rule(pattern, find, pattern)


def _object_start(data: bytes, earliest: int, at: int) -> int:
    """Just inside the brace that is open at `at`."""
    earliest, depth = max(earliest, at - _REACH), 0
    for brace in reversed(list(_BRACE.finditer(data, earliest, at))):
        depth += 1 if brace[0] == b"}" else -1
        if depth < 0:
            return brace.end()
    return earliest


def record_rules() -> list[Rule]:
    return list(map(_rule, _RECORDS))
