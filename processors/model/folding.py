"""Two accounts of one input or reply, from two dialects, carriers or instrumentors, made one."""

from otel_bridge.processors.model.steps import Call, Item, Step, Text, is_captured

Items = tuple[Item, ...]


def fold_in(step: Step, *, system: Items = (), input: Items = (), output: Items = ()) -> None:
    """Adds another account to the step. The fuller one leads, and what only the other has goes to `details`."""
    if system:
        step.system = _folded(step, step.system, system)
    if input:
        step.input = _folded(step, step.input, input)
    if output:
        step.output = _folded(step, step.output, output)


def _folded(step: Step, first: Items, second: Items) -> Items:
    if not first or first == second:
        return second
    leading = fuller(first, second)
    known = {*leading, *step.details}
    step.details += tuple(item for item in dict.fromkeys(first + second) if item not in known and is_captured(item))
    return leading


def fuller(first: Items, second: Items) -> Items:
    """The one with more content, or else the first; with what it has left out, and only the other has."""
    if not first or not second or first == second:
        return first or second
    if _fullness(second) > _fullness(first):
        first, second = second, first
    if not all(map(is_captured, first)):
        first = _filled(first, second)
    (system, rest), (other_system, other_rest) = _instructions(first), _instructions(second)
    whole = (system or tuple(filter(is_captured, other_system))) + _with_other_half(rest or other_rest, other_rest)
    return first if len(whole) == len(first) else whole


def _fullness(items: Items) -> tuple[int, int]:
    return sum(map(is_captured, items)), sum(bool(getattr(item, "id", "")) for item in items)


def _instructions(items: Items) -> tuple[Items, Items]:
    count = next((at for at, it in enumerate(items) if not isinstance(it, Text) or it.role != "system"), len(items))
    return items[:count], items[count:]


def _filled(items: Items, others: Items) -> Items:
    known = set(items)
    spare: dict[str, list[Item]] = {}
    for other in reversed(others):
        if isinstance(other, Text) and other.text and other not in known:
            spare.setdefault(other.role, []).append(other)
    return tuple(
        spare[item.role].pop() if isinstance(item, Text) and item.text is None and spare.get(item.role) else item
        for item in items
    )


def _with_other_half(items: Items, others: Items) -> Items:
    """Some emitters record only a reply's text, and some only its calls."""
    for said, asked in ((items, others), (others, items)):
        is_said = all(isinstance(item, Text) and item.role == "assistant" and item.text for item in said)
        if said and asked and is_said and all(isinstance(item, Call) for item in asked):
            return said + asked
    return items
