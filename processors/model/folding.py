"""Two accounts of one thing, from two dialects, carriers, instrumentors or witnesses, made one.

A fold only picks the version that leads. What differs stays on the step that told it, and assembly shows it.
"""

from msgspec.structs import replace

from otel_bridge.processors.model.steps import Call, Item, Result, Step, Text, is_captured

Items = tuple[Item, ...]


def fold_in(step: Step, *, system: Items = (), input: Items = (), output: Items = ()) -> None:
    """Adds another account to the step. The fuller one leads, and what only the other has goes to `details`."""
    if system:
        step.system = _folded(step, step.system, system) if step.system else system
    if input:
        step.input = _folded(step, step.input, input) if step.input else input
    if output:
        step.output = _folded(step, step.output, output) if step.output else output


def _folded(step: Step, first: Items, second: Items) -> Items:
    if first == second:
        return first
    leading = fuller(first, second)
    known = {*leading, *step.details}
    step.details += tuple(item for item in dict.fromkeys(first + second) if item not in known and is_captured(item))
    return leading


def merged(step: Step, other: Step) -> Step:
    """Two spans or logs of one operation. Each side of it comes from the fuller one, or else from the first."""
    return replace(
        step,
        system=fuller(step.system, other.system),
        input=fuller(step.input, other.input),
        output=fuller(step.output, other.output),
        details=step.details + other.details,
        error=merged_error(step, other),
        agent=step.agent or other.agent,
        model=step.model or other.model,
        response_id=step.response_id or other.response_id,
        input_tokens=step.input_tokens or other.input_tokens,
        output_tokens=step.output_tokens or other.output_tokens,
        notes=step.notes + other.notes,
        side_call=step.side_call or other.side_call,
        is_inferred=step.is_inferred or (other.is_inferred and not any(map(is_captured, step.input + step.output))),
    )


def merged_error(step: Step, other: Step) -> str | None:
    """It failed if either says so, with the first words that there are."""
    return step.error or (step.error if other.error is None else other.error)


def merged_call(call: Call, other: Call) -> Call:
    is_other_fuller = call.is_partial and other.arguments and (not other.is_partial or _length(other) > _length(call))
    fullest = other if is_other_fuller or not call.arguments else call
    return replace(
        call,
        id=call.id or other.id,
        name=call.name or other.name,
        arguments=fullest.arguments,
        is_partial=fullest.is_partial,
        server=call.server or other.server,
        operation=call.operation or other.operation,
    )


def _length(call: Call) -> int:
    return len(call.arguments or "")


def merged_result(result: Result, other: Result) -> Result:
    fullest = other if result.value is None else result
    return replace(
        fullest,
        is_partial=fullest.is_partial or (fullest.value is None and result.is_partial),
        is_error=result.is_error or other.is_error,
        status=result.status or other.status,
        exit_code=other.exit_code if result.exit_code is None else result.exit_code,
    )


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
