"""What one model call's input holds, and how it stands to the call before."""

from collections.abc import Hashable, Iterable
from itertools import groupby

from otel_bridge.processors.assembly.equivalence import said_in
from otel_bridge.processors.assembly.facts import JoinedCall
from otel_bridge.processors.model.steps import Call, Item, Loss, Result, Step, Text


def key_of(item: Item) -> Hashable:
    if isinstance(item, Text):
        return item.role, (item.text or "").strip()
    if isinstance(item, Call):
        return item.id, item.name, item.arguments
    return ("result", item.id) if isinstance(item, Result) and item.id else item


def reply_key(item: Item) -> str:
    """What identifies an item of a reply when it comes back in a later input. Empty for any other item."""
    if isinstance(item, Text):
        return "t" + item.text.strip() if item.text and item.role == "assistant" else ""
    return "i" + item.id if isinstance(item, Call | Result) and item.id else ""


def chunks_among(items: tuple[Item, ...], replies: list[set[str]]) -> set[int]:
    """The places of the assistant's texts that are, in a row, a known reply. `replies` are without their spaces."""
    places: set[int] = set()
    for is_said, group in groupby(enumerate(items), lambda found: _is_plain_reply(found[1])):
        run = dict(group)
        if is_said and len(run) > 1 and any(said_in(run.values()) in known for known in replies):
            places.update(run)
    return places


def _is_plain_reply(item: Item) -> bool:
    return isinstance(item, Text) and item.role == "assistant" and not item.kind


def split_system(step: Step) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
    """The instructions, whether sent apart, as the first messages or both; and the rest of the input."""
    history = step.input
    count = 0
    while count < len(history) and isinstance(first := history[count], Text) and first.role == "system":
        count += 1
    if not count:
        return step.system, history
    leading = history[:count]
    in_history = "".join(item.text or "" for item in leading if isinstance(item, Text))
    apart = [item for item in step.system if isinstance(item, Text) and (item.text or "").strip() not in in_history]
    return (*apart, *leading), history[count:]


def asks_again(history: tuple[Item, ...], asked: tuple[Item, ...], reply: tuple[Item, ...]) -> bool:
    """The same history once more, without the reply that it got: another try, not another turn."""
    replies = [item for item in history[-2:] if isinstance(item, Text) and item.role == "assistant"]
    return bool(replies) and history == asked and key_of(replies[-1]) not in map(key_of, reply)


def only_answers(history: tuple[Item, ...], reply: tuple[Item, ...]) -> bool:
    """The input starts with the results of the last reply's calls, so it holds only new items, whatever they say."""
    if not history or not isinstance(history[0], Result) or any(isinstance(item, Call) for item in history):
        return False
    ids = [item.id for item in reply if isinstance(item, Call)]
    answered = [item.id for item in history if isinstance(item, Result)]
    return len(answered) <= len(ids) and set(answered) <= {"", *ids}


def renamed_call(call: Call, asked: Iterable[JoinedCall], history: tuple[Item, ...]) -> JoinedCall | None:
    """Among the calls just asked for, an equal one whose id history lacks. Gateways rewrite ids to suit a provider."""
    equal = [other for other in asked if (other.request.name, other.request.arguments) == (call.name, call.arguments)]
    if not equal or call.arguments is None:
        return None
    ids = {item.id for item in history if isinstance(item, Call | Result)}
    return next((other for other in equal if other.request.id not in ids and not other.is_renamed), None)


def may_be_cut(step: Step) -> bool:
    """Its input may have gone on past what arrived."""
    return any(note.loss in (Loss.CUT_JSON, Loss.DROPPED_ATTRIBUTES, Loss.DROPPED_EVENTS) for note in step.notes)


def mended(history: tuple[Item, ...], known: tuple[Item, ...]) -> tuple[Item, ...]:
    """A history that was cut inside an item which the conversation has shown whole, with that item whole."""
    last = len(history) - 1
    if 0 <= last < len(known) and history[:last] == known[:last] and _is_start_of(history[last], known[last]):
        return known[: last + 1]
    return history


def _is_start_of(stump: Item, whole: Item) -> bool:
    if isinstance(stump, Text) and isinstance(whole, Text):
        return stump.role == whole.role and (whole.text or "").startswith(stump.text or "")
    if isinstance(stump, Call) and isinstance(whole, Call):
        return stump.id in ("", whole.id) and stump.name in ("", whole.name)
    return isinstance(stump, Result) and isinstance(whole, Result) and stump.id in ("", whole.id)
