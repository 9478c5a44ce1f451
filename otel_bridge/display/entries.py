"""A run's events as the rows of a transcript: each call with its result, and with the calls that were made with it."""

from dataclasses import dataclass, field

from otel_bridge.display.event_parts import agent_of
from otel_bridge.display.visible_text import as_text
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event


@dataclass(eq=False, slots=True)
class Entry:
    """An event, and beside a call its result."""

    event: Event
    result: Event | None = None
    # The calls that were made before any of them had a result, this one among them. They all share the list.
    together: "list[Entry]" = field(default_factory=list, repr=False)

    @property
    def events(self) -> list[Event]:
        return [self.event, self.result] if self.result else [self.event]

    @property
    def is_call(self) -> bool:
        return bool(self.event["type"] == "tool.call")

    @property
    def reply_id(self) -> str:
        """That of the model's reply which held it, where that is known."""
        return as_text(self.event["data"]["attributes"].get(otel.REPLY_ID, ""))


def entries_of(events: list[Event]) -> list[Entry]:
    entries: list[Entry] = []
    waiting: dict[str, Entry] = {}
    for event in events:
        if event["type"] == "tool.result" and (call := waiting.pop(event["data"]["call_id"], None)):
            call.result = event
            continue
        entries.append(Entry(event))
        if event["type"] == "tool.call":
            waiting[event["data"]["call_id"]] = entries[-1]
    _group_calls(entries)
    return entries


def _group_calls(entries: list[Entry]) -> None:
    replies: dict[str, list[Entry]] = {}
    for place, entry in enumerate(entries):
        if not entry.is_call:
            continue
        if reply_id := entry.reply_id:
            entry.together = replies.setdefault(reply_id, [])
        elif place and _overlaps(entries[place - 1], entry):
            entry.together = entries[place - 1].together
        entry.together.append(entry)


def _overlaps(earlier: Entry, call: Entry) -> bool:
    """Where no reply was seen, only the order of events tells that a call did not wait for the ones before it."""
    if not earlier.is_call or earlier.reply_id or agent_of(earlier.event) != agent_of(call.event):
        return False
    results = (earlier.together[0].result, earlier.result)
    return all(result and result["sequence"] > call.event["sequence"] for result in results)


def togetherness(call: Entry) -> str:
    """A sentence on the calls that were made with it, or "" if it was made alone."""
    if (count := len(call.together)) < 2:
        return ""
    if call.reply_id:
        return f"One reply asked for {count:,} calls, before the model saw the result of any"
    return f"{count:,} calls were under way at once"
