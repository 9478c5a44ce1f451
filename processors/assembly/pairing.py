"""The calls and results in a model's messages: which known call each one stands for, and what history edited."""

from collections.abc import Hashable
from itertools import chain, takewhile

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import (
    answers,
    arguments_differ,
    is_same_call,
    may_answer,
    value_of,
    wording,
)
from otel_bridge.processors.assembly.exchange import Exchange
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger
from otel_bridge.processors.assembly.inputs import (
    key_of,
    renamed_call,
)
from otel_bridge.processors.assembly.matching import Caps
from otel_bridge.processors.assembly.threads import Threads
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.jsontext import load
from otel_bridge.processors.model.steps import Call, Item, Result, Text


class CallPairing:
    def __init__(self, ledger: Ledger, threads: Threads, caps: Caps) -> None:
        self._ledger, self._threads, self._caps = ledger, threads, caps
        self._by_id: dict[str, JoinedCall] = {}
        self._edits: set[tuple[JoinedCall, Item]] = set()

    def recall(self, at: Exchange, call: Call, key: Hashable, occurrence: int) -> JoinedCall:
        """The invocation that a call in history stands for."""
        known = at.known(key)
        if invocation := self._aligned(at, known, key, occurrence):
            return invocation
        if invocation := self._otherwise_written(at, call, known):
            at.thread.calls.setdefault(key, []).append(invocation)
            if call.id and invocation.request.id != call.id:
                self._register(at, invocation, call.id)
            if invocation.request.arguments is None and call.arguments is not None:
                invocation.request = replace(invocation.request, arguments=call.arguments)
                invocation.call.attributes[otel.ARGUMENTS_FROM_HISTORY] = True
            elif arguments_differ(call, invocation.request) and call.arguments != "{}":
                edit = at.follow(Fact("lifecycle", {"name": "history_edited"}, at.node.start_ns, at.node))
                shown = {"name": call.name, "arguments": load(call.arguments or "{}")}
                edit.attributes.update({otel.CALL_ID: call.id, otel.SHOWN_TO_MODEL: shown})
            self._ledger.told.add(call)
            return invocation
        invocation = self.request(at, call, at.node.start_ns)
        invocation.call.attributes[otel.FROM_HISTORY] = True
        return invocation

    def _aligned(self, at: Exchange, known: list[JoinedCall], key: Hashable, occurrence: int) -> JoinedCall | None:
        """Ids can repeat and a window drops the oldest, so the last in the input is the last known."""
        place = max(0, len(known) - at.thread.in_input[key]) + occurrence - 1
        return known[place] if place < len(known) else None

    def _otherwise_written(self, at: Exchange, call: Call, taken: list[JoinedCall]) -> JoinedCall | None:
        """A known call that history writes in another way: with or without its id or arguments, or edited."""
        thread = at.thread
        with_id = at.known(("id", call.id)) if call.id else []
        threads = (thread, *at.related)
        pending = (other for each in threads for other in each.unanswered if not (call.id and other.request.id))
        for other in chain(with_id, pending):
            if is_same_call(other.request, call) and other not in taken:
                return other
        asked = (other for other in thread.unanswered if other.call.node is thread.latest is not at.node)
        if call.id and not with_id and (renamed := renamed_call(call, asked, at.node.step.input)):
            renamed.is_renamed = True
            return renamed
        # Where an id stands for one call alone, other arguments under it are an edit and not another call.
        if len(with_id) == 1 and not taken and with_id[0].request.name == call.name:
            is_alone = sum(isinstance(item, Call) and item.id == call.id for item in at.node.step.input) == 1
            return with_id[0] if is_alone else None
        return None

    def read_result(
        self, at: Exchange, result: Result, key: Hashable, occurrence: int, waiting: dict[JoinedCall, None]
    ) -> None:
        known = at.known(("id", result.id)) if result.id else []
        candidates = known if len(known) == 1 else (other for other in waiting if answers(result, other.request))
        if invocation := next(iter(candidates), None):
            waiting.pop(invocation, None)
        elif result.id:
            invocation = self._aligned(at, known, key, occurrence) or (
                known[-1] if known else self._by_id.get(result.id)
            )
        elif not at.is_new(key, occurrence):
            return
        self.show(at, invocation, result, at.node.start_ns)

    def _is_edit(self, invocation: JoinedCall, shown: Result, result: Result) -> bool:
        """Whether history shows this version for the first time, and it is more than another rendering."""
        if (invocation, result) in self._edits:
            return False
        self._edits.add((invocation, result))
        return wording(value_of(result)) != wording(value_of(shown))

    def show(self, at: Exchange, invocation: JoinedCall | None, result: Result, time_ns: int) -> None:
        thread, node = at.thread, at.node
        is_inferred = not result.id
        if invocation is None:
            latest = takewhile(lambda other: other.call.node in (node, thread.latest), reversed(thread.unanswered))
            pending = chain(reversed(list(latest)), thread.unanswered)
            invocation = next((other for other in pending if may_answer(result, other.request)), None)
            is_inferred = invocation is not None
            if invocation is None:
                if thread.has_dropped_calls:
                    self._caps.note(node.step, "the call of a result that has no id")
                invocation = self.request(at, Call(result.id, result.name, None), time_ns)
                invocation.call.attributes[otel.FROM_HISTORY] = True
            elif result.id:
                self._register(at, invocation, result.id)
        shown = invocation.shown
        if shown is None or (shown.value is None and result.value is not None):
            invocation.shown, invocation.shown_ns = result, time_ns
            self._ledger.told.add(result)
            thread.unanswered.pop(invocation, None)
            answer = self._ledger.answer(invocation, time_ns, node)
            # It follows the whole of the reply that asked for it.
            answer.after += [fact for fact in thread.frontier[:1] if fact.node is invocation.call.node is not node]
            thread.frontier.append(answer)
            if not invocation.request.hosted:
                answer.attributes[otel.FROM_HISTORY] = True
            if is_inferred:
                answer.attributes[otel.PAIRING_INFERRED] = True
        elif result != shown and result.value is not None:
            invocation.shown = replace(shown, is_error=shown.is_error or result.is_error)
            if result.value.strip() and self._is_edit(invocation, shown, result):
                edit = at.say(Text("tool", result.value), time_ns)
                edit.attributes.update({otel.FROM_HISTORY: True, otel.EDITED: True, otel.CALL_ID: result.id})

    def request(self, at: Exchange, call: Call, time_ns: int) -> JoinedCall:
        thread = at.thread
        invocation = self._ledger.invoke(call, time_ns, at.node)
        invocation.call.after, thread.frontier = thread.frontier, [invocation.call]
        thread.unanswered[invocation] = None
        thread.calls.setdefault(key_of(call), []).append(invocation)
        if call.id:
            self._register(at, invocation, call.id)
        return invocation

    def _register(self, at: Exchange, invocation: JoinedCall, call_id: str) -> None:
        if not invocation.request.id:
            invocation.request = replace(invocation.request, id=call_id)
        at.thread.calls.setdefault(("id", call_id), []).append(invocation)
        self._by_id[call_id] = invocation
        self._threads.said(at.thread, invocation.request)

    def awaits_approval(self, at: Exchange, call: Call) -> bool:
        """A provider that asked for approval of a call tells of it again when it runs it."""
        known = at.known(("id", call.id)) if call.id else []
        return bool(known) and known[-1].shown is None and is_same_call(known[-1].request, call)
