"""The one answer to "is this member secret?", for values, for JSON text and for literals in other text.

It looks at names and siblings, and never at the order of an object's members.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from otel_bridge.redaction.judging.extent import encoded_secret, whole_value
from otel_bridge.redaction.judging.names import CONFIGURED, LONGEST_NAME, PASSWORD, NameRole, Names, member_role
from otel_bridge.redaction.judging.values import Grade
from otel_bridge.redaction.judging.verdicts import Tie
from otel_bridge.redaction.matching.rule import Hit
from otel_bridge.redaction.thresholds import MOST_ARGUMENTS


class Cue(NamedTuple):
    """What its place in a document says of a value."""

    role: NameRole | None
    tie: Tie = Tie.DATA
    # For the rows of a table, the role of each column.
    columns: tuple[NameRole | None, ...] = ()
    # For an argument in a list, the command line up to it.
    lead: str = ""


class _Record(NamedTuple):
    """An object whose member `tag` starts like the pattern `says` has secrets in `members`."""

    tag: str
    says: str
    members: tuple[str, ...]
    role: NameRole


_KEY, _SECRET = NameRole("api_key", Grade.RANDOM), NameRole("secret", Grade.WORDS)
_KUBERNETES = NameRole("kubernetes", Grade.NOTHING)
RECORDS = {
    "json_web_key": _Record(
        "kty", "(?:oct|RSA|EC|OKP)", ("k", "d", "p", "q", "dp", "dq", "qi"), NameRole("private_key", Grade.RANDOM)
    ),
    "aws_parameter": _Record("Type", "SecureString", ("Value",), _SECRET),
    "azure_vault_secret": _Record("id", r"https://[\w-]+\.vault\.azure\.net/secrets/", ("value",), _SECRET),
    "azure_storage_key": _Record("keyName", "(?:key|kerb)[12]", ("value",), _KEY),
    "azure_key_pair": _Record("secondaryKey", r"[\w+/]", ("primaryKey",), _KEY),
    "kubernetes_secret": _Record("kind", r"Secret\b", ("data", "stringData"), _KUBERNETES),
}
_SAYS = {record.tag: re.compile(record.says) for record in RECORDS.values()}
# Members that hold the value which a sibling names. A `text` may also be the label of a form's field.
_VALUES = dict.fromkeys(("value", "Value"), Tie.DATA) | dict.fromkeys(
    ("val", "text", "input", "keys", "content"), Tie.LOOSE
)
VALUE_NAMES = "|".join(_VALUES)
_LABELS = ("name", "Name", "key", "Key", "header", "field", "label")
# `ParameterValue` goes with `ParameterKey`, and `option_value` with `option_name`.
_STEM_AND_VALUE = re.compile(r"(\w+_)value|(\w*[a-z])Value")
# How any sibling points to a field of a form, in the arguments of a browser's tools.
_PASSWORD_FIELD = re.compile(r"(?i)password(?:\W{0,3}|(?:[ _-]?(?:field|input|box|text)){1,3})$")
_HEADINGS = ("columns", "headers", "header", "fields")
# `id` and `data` are too common, and count only beside one of these or a value.
_SPECIAL_NAMES = frozenset({*_HEADINGS, *(record.tag for record in RECORDS.values())} - {"id"})
# How the flags start that take a password in some program.
SHORT_FLAG = "-(?:[abkpuwKNPU]|storepass|token)"
_SHORT_FLAG = re.compile(SHORT_FLAG)
_is_one_word = re.compile(r"[\w./-]*", re.ASCII).fullmatch


def is_value_name(name: str) -> bool:
    return name in _VALUES or (name.endswith("alue") and bool(_STEM_AND_VALUE.fullmatch(name[-LONGEST_NAME:])))


def is_special_name(name: str) -> bool:
    """Whether a member of this name can give or take a cue, though the name has no role."""
    return name in _SPECIAL_NAMES or is_value_name(name)


def member_cue(members: Mapping[Any, Any], name: object, parent: Cue | None, names: Names) -> Cue | None:
    """`parent` is the cue of the object itself."""
    if not isinstance(name, str) or (parent and parent.role in (_KUBERNETES, CONFIGURED)):
        return parent
    for tag, _, secret_members, role in RECORDS.values():
        if name in secret_members and isinstance(said := members.get(tag), str) and _SAYS[tag].match(said):
            return Cue(role)
    if is_value_name(name) and (cue := _labelled(members, name, names)):
        return cue
    if own := names.role(name):
        return Cue(own)
    if name in ("rows", "data", "values", "records"):
        for heading in _HEADINGS:
            if columns := _columns(members.get(heading), names):
                return Cue(None, columns=columns)
    if not (parent and parent.role):
        return None
    # A column that is written by the numbers of its rows.
    if name.isdigit():
        return Cue(parent.role, Tie.LOOSE)
    return Cue(inner) if (inner := member_role(parent.role, name)) else None


def _short_texts(members: Mapping[Any, Any], names: Iterable[Any]) -> Iterator[str]:
    return (text for name in names if isinstance(text := members.get(name), str) and len(text) < LONGEST_NAME)


def _labelled(members: Mapping[Any, Any], name: str, names: Names) -> Cue | None:
    stem = "" if name in _VALUES else name[: -len("value")]
    for label in _short_texts(members, [stem + label for label in _LABELS]):
        if role := names.role(label):
            return Cue(role, _VALUES.get(name, Tie.DATA))
    siblings = list(_short_texts(members, (other for other in members if not is_value_name(str(other)))))
    if any(map(_PASSWORD_FIELD.search, siblings)):
        return Cue(PASSWORD, Tie.LOOSE)
    if _VALUES.get(name) is Tie.LOOSE:
        return None
    # Whatever the sibling is called, what it says can be the value's name.
    roles = [role for sibling in siblings if (role := _role_of_item(sibling, names))]
    return Cue(min(roles), Tie.LOOSE) if roles else None


def _columns(heading: object, names: Names) -> tuple[NameRole | None, ...]:
    if not isinstance(heading, list | tuple) or not all(isinstance(cell, str) for cell in heading):
        return ()
    roles = tuple(_role_of_item(cell, names) for cell in heading)
    return roles if any(roles) else ()


def _role_of_item(item: object, names: Names) -> NameRole | None:
    return names.role(item) if isinstance(item, str) and len(item) < LONGEST_NAME and _is_one_word(item) else None


def item_cues(items: Sequence[Any], parent: Cue | None, names: Names) -> list[Cue | None]:
    """For each item of an array. A string may name the item after it, and a row of names the rows after it."""
    if parent and parent.role:
        return [parent if parent.role is CONFIGURED else parent._replace(tie=Tie.LOOSE)] * len(items)
    if parent and not (items and isinstance(items[0], list | tuple)):
        roles = parent.columns if len(parent.columns) == len(items) else [None] * len(items)
        return [role and Cue(role, Tie.LOOSE) for role in roles]
    if parent:
        return [parent] * len(items)
    cues: list[Cue | None] = [None] * len(items)
    if len(items) > 1 and isinstance(items[1], list | tuple) and (columns := _columns(items[0], names)):
        cues[1:] = [Cue(None, columns=columns)] * (len(items) - 1)
    for index, item in enumerate(items[:-1]):
        is_flag = isinstance(item, str) and item.startswith("--")
        # A pair may name its value by a path, as in `[["db", "password"], "..."]`.
        name = item[-1] if len(items) == 2 and item and isinstance(item, list) and not cues[1] else item
        if (is_flag or len(items) == 2) and isinstance(items[index + 1], str) and (role := _role_of_item(name, names)):
            cues[index + 1] = Cue(role, Tie.DATA if is_flag else Tie.LOOSE)
        elif index < MOST_ARGUMENTS and not cues[index + 1] and (_is_flag(item) or _is_flag(items[index + 1])):
            cues[index + 1] = _argument_cue(items, index + 1)
    return cues


def _is_flag(item: object) -> bool:
    return isinstance(item, str) and item.startswith("-") and bool(_SHORT_FLAG.match(item))


def _argument_cue(items: Sequence[Any], index: int) -> Cue | None:
    """What a short flag means depends on the program, so its argument is read as a part of the command line."""
    if not isinstance(items[index], str):
        return None
    words = [item for item in items[:index] if isinstance(item, str) and len(item) < LONGEST_NAME]
    return Cue(None, lead=" ".join([*words, ""]))


def cued_hits(data: bytes, start: int, end: int, cue: Cue) -> list[Hit]:
    """The secrets that its cue gives away in a string or a number."""
    if cue.role is _KUBERNETES:
        return encoded_secret(data, start, end)
    return whole_value(data, start, end, cue.role, cue.tie) if cue.role and not data.startswith(b"--", start) else []
