"""One model call in its conversation, while its input and its reply are read."""

from collections.abc import Hashable
from dataclasses import dataclass

from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger
from otel_bridge.processors.assembly.threads import Thread
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Text


@dataclass(slots=True, repr=False)
class Exchange:
    node: Node
    thread: Thread
    # The other conversations whose items are no news in this one, as after a handoff.
    related: list[Thread]
    ledger: Ledger

    def is_new(self, key: Hashable, occurrence: int) -> bool:
        """Whether the conversation has shown it less often than that. From now on it has shown it."""
        shown = self.thread.shown
        count = shown.get(key, 0)
        for other in self.related:
            count = max(count, other.shown.get(key, 0))
        shown[key] = max(count, occurrence)
        return occurrence > count

    def known(self, key: Hashable) -> list[JoinedCall]:
        """The calls that the conversation has under this key, oldest first."""
        calls = self.thread.calls.get(key, [])
        for other in self.related:
            if len(theirs := other.calls.get(key, ())) > len(calls):
                calls = self.thread.calls[key] = list(theirs)
        return calls

    def say(self, text: Text, time_ns: int) -> Fact:
        self.ledger.told.add(text)
        attributes: dict[str, Json] = {otel.PART: text.kind} if text.kind else {}
        return self.follow(Fact("message", {"role": text.role, "text": text.text}, time_ns, self.node, attributes))

    def follow(self, fact: Fact) -> Fact:
        fact.after, self.thread.frontier = self.thread.frontier, [self.ledger.add(fact)]
        return fact
