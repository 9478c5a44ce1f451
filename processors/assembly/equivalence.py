"""Whether two renderings are the same thing. Emitters quote, wrap and reformat one value in many ways."""

import re
from collections.abc import Iterable

import msgspec

from otel_bridge.processors.model.jsontext import MAX_DEPTH, Json, decoded, load, load_exact
from otel_bridge.processors.model.steps import Call, Item, Result, Step, Text

# All but what JSON and Python write around values. Invisible characters count, since they can carry instructions.
_WORD = re.compile(r"""[^ \t\r\n{}\[\]()"',:=\\]+""")
_canonical = msgspec.json.Encoder(order="sorted").encode
_STARTS_AS_JSON = re.compile(r'\s*(?:[{\["]|-?\d|true|false|null)')
_UNPARSED = "_unparsed"
# The values that MCP and frameworks put around a result's text.
_ENVELOPE = frozenset({"text", "false", "null"})
_SPELLINGS = {"True": "true", "False": "false", "None": "null"}


def canonical(value: Json) -> str:
    """Its JSON, whatever the order of keys."""
    return _canonical(value).decode()


def signature(call: Call) -> tuple[str, bytes | None]:
    """The name and arguments, whatever the order of keys."""
    return call.name, None if call.arguments is None else _canonical(load(call.arguments))


def arguments_agree(first: Call, second: Call) -> bool:
    """They are equal, or one side's were not captured."""
    if first.arguments is None or second.arguments is None or first.arguments == second.arguments:
        return True
    return load(first.arguments) == load(second.arguments) or _is_excerpt(first, second) or _is_excerpt(second, first)


def _is_excerpt(call: Call, other: Call) -> bool:
    """Its arguments are known to be partial, and say nothing that the other's don't."""
    return call.is_partial and _is_part(load(call.arguments or "{}"), load(other.arguments or "{}"))


def _is_part(part: Json, whole: Json) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_part(inner, whole[key]) for key, inner in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) <= len(whole) and all(map(_is_part, part, whole))
    if isinstance(part, str) and isinstance(whole, str):
        return whole.startswith(part.rpartition("…")[0] or part)
    return bool(part == whole)


def is_same_call(request: Call, call: Call) -> bool:
    return request == call or (request.name in ("", call.name) and arguments_agree(request, call))


def answers(result: Result, call: Call) -> bool:
    """By its id, or where it has none, by its name."""
    return result.id == call.id if result.id else result.name in ("", call.name)


def may_answer(result: Result, call: Call) -> bool:
    """One of the two has no id, and nothing speaks against it."""
    return not call.id if result.id else result.name in ("", call.name)


def value_of(result: Result) -> Json:
    """Text that is JSON becomes its value, where nothing is lost by that."""
    if not result.value or result.structured:
        return result.value and load(result.value)
    if _STARTS_AS_JSON.match(result.value):
        try:
            return load_exact(result.value)
        except (ValueError, RecursionError):
            pass
    return result.value


def is_same_value(first: Json, second: Json) -> bool:
    """Equal once decoded, but for the space around a text."""
    return canonical(_fully_decoded(first)) == canonical(_fully_decoded(second))


def _fully_decoded(value: Json, depth: int = MAX_DEPTH) -> Json:
    if not depth:
        return value
    if isinstance(value, dict):
        return {key: _fully_decoded(inner, depth - 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_fully_decoded(inner, depth - 1) for inner in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        inner = value_of(Result("", "", value))
        return value.strip() if inner is value else _fully_decoded(inner, depth - 1)
    return value.strip() if isinstance(value, str) else value


def are_distinct_results(first: Result, second: Result) -> bool:
    """Both were captured, and neither is the other one wrapped or cut."""
    if first.value is None or second.value is None or first.value == second.value:
        return False
    values = value_of(first), value_of(second)
    if all(isinstance(value, dict) for value in values) and values[0].keys() == values[1].keys():
        pairs = [(member, values[1][key]) for key, member in values[0].items()]
    else:
        pairs = [values]
    return any(_are_unrelated(mine, its) for mine, its in pairs)


def _are_unrelated(first: Json, second: Json) -> bool:
    mine, its = (wording(value, keys=False).split() for value in (first, second))
    return not (_lies_within(mine, its) or _lies_within(its, mine))


def _lies_within(words: list[str], others: list[str]) -> bool:
    rest = [word for word in words if word not in _ENVELOPE]
    if rest and (stump := rest[-1].rstrip(".…")) != rest[-1] and any(word.startswith(stump) for word in others):
        rest.pop()
    return set(rest or words) <= set(others)


def arguments_differ(call: Call, other: Call) -> bool:
    """Both were captured, and their values are not equal. A tool's one argument may be sent without its name."""
    if call.arguments is None or other.arguments is None or call.arguments == other.arguments:
        return False
    if _is_excerpt(call, other) or _is_excerpt(other, call):
        return False
    mine, its = load(call.arguments), load(other.arguments)
    if len(mine) == len(its) == 1 and _UNPARSED in (*mine, *its):
        (first,), (second,) = mine.values(), its.values()
        return not is_same_value(first, second) and str(first) != str(second)
    return not is_same_value(mine, its)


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


def said_in(items: Iterable[Item]) -> str:
    """The plain text, however it was split into parts or chunks."""
    return "".join("".join((item.text or "").split()) for item in items if isinstance(item, Text) and not item.kind)


def is_same_reply(first: tuple[Item, ...], second: tuple[Item, ...]) -> bool:
    mine, its = ([item for item in items if isinstance(item, Call)] for items in (first, second))
    # One may have left out the text, or all but the first call.
    if mine and its and mine[0].id and mine[0].id == its[0].id and all(map(is_same_call, mine, its)):
        return said_in(first) == said_in(second) or not (said_in(first) and said_in(second))
    return (
        said_in(first) == said_in(second)
        and len(mine) == len(its)
        and all(
            a.id == b.id if a.id and b.id else a.name == b.name and arguments_agree(a, b)
            for a, b in zip(mine, its, strict=True)
        )
    )


def is_same_question(first: Step, second: Step) -> bool:
    """Their latest user texts agree, or one has none."""
    mine, its = (
        next((item.text for item in reversed(step.input) if isinstance(item, Text) and item.role == "user"), None)
        for step in (first, second)
    )
    return not mine or not its or mine.strip() in its or its.strip() in mine
