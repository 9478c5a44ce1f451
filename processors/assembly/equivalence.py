"""Whether two renderings are the same thing. Emitters quote, wrap and reformat one value in many ways."""

import re

import msgspec

from otel_bridge.processors.model.jsontext import Json, decoded, load
from otel_bridge.processors.model.steps import Call, Result

# All but what JSON and Python write around values. Invisible characters count, since they can carry instructions.
_WORD = re.compile(r"""[^ \t\r\n{}\[\]()"',:=\\]+""")
_canonical = msgspec.json.Encoder(order="sorted").encode
_SPELLINGS = {"True": "true", "False": "false", "None": "null"}


def signature(call: Call) -> tuple[str, bytes | None]:
    """The name and arguments, whatever the order of keys."""
    return call.name, None if call.arguments is None else _canonical(load(call.arguments))


def arguments_agree(first: Call, second: Call) -> bool:
    """They are equal, or one side's were not captured."""
    if first.arguments is None or second.arguments is None or first.arguments == second.arguments:
        return True
    return bool(load(first.arguments) == load(second.arguments))


def is_same_call(request: Call, call: Call) -> bool:
    return request == call or (request.name in ("", call.name) and arguments_agree(request, call))


def answers(result: Result, call: Call) -> bool:
    """By its id, or where it has none, by its name."""
    return result.id == call.id if result.id else result.name in ("", call.name)


def may_answer(result: Result, call: Call) -> bool:
    """One of the two has no id, and nothing speaks against it."""
    return not call.id if result.id else result.name in ("", call.name)


def value_of(result: Result) -> Json:
    return load(result.value) if result.structured and result.value else result.value


def wording(value: Json, *, keys: bool = True) -> str:
    """The words and numbers of a value, in order, without its quoting and layout."""
    words: list[str] = []
    stack = [value]
    while stack:
        inner = decoded(item := stack.pop())
        if isinstance(inner, dict):
            stack += reversed([part for pair in inner.items() for part in pair] if keys else inner.values())
        elif isinstance(inner, list):
            stack += reversed(inner)
        elif inner is not item:
            stack.append(inner)
        else:
            words += [_SPELLINGS.get(word, word) for word in _WORD.findall(str(inner).replace("\\n", " "))]
    return f" {' '.join(words)} "


def says_more(call: Call, than: Call) -> bool:
    """Whether `call` has values that the other lacks, and is not just the same arguments wrapped or stripped."""
    if arguments_agree(call, than):
        return False
    mine, theirs = load(call.arguments or "{}"), load(than.arguments or "{}")
    if mine.keys() == theirs.keys():
        return any(_differ(mine[key], theirs[key]) for key in mine)
    return not set(wording(mine, keys=False).split()) <= set(wording(theirs).split())


def _differ(first: Json, second: Json) -> bool:
    """Two texts differ by any character; other values may have been parsed or coerced on the way."""
    if isinstance(decoded(first), str) and isinstance(decoded(second), str):
        return bool(decoded(first) != decoded(second))
    return bool(first != second) and wording(first) != wording(second)
