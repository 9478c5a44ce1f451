"""Turns model calls into messages, calls and results, each once.

An input item is a repeat only while it occurs no more often in that input than its conversation has shown it.
Whatever else is there is kept: a forged turn or an edited result is the very evidence wanted. A reply is always new.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import chain, takewhile

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import (
    answers,
    arguments_differ,
    is_same_call,
    may_answer,
    said_in,
    value_of,
    wording,
)
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger, model_of
from otel_bridge.processors.assembly.gaps import OUTPUT_FIELD, Gaps
from otel_bridge.processors.assembly.inputs import (
    asks_again,
    chunks_among,
    key_of,
    may_be_cut,
    mended,
    only_answers,
    renamed_call,
    split_system,
)
from otel_bridge.processors.assembly.matching import Caps
from otel_bridge.processors.assembly.threads import Thread, Threads
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.processors.model.steps import Call, Detail, Item, Result, Text

# The part of a message in which a framework tells one agent what another was told or did.
_RETELLING = "retelling"


class Conversations:
    def __init__(self, ledger: Ledger, tools: list[Node], caps: Caps) -> None:
        self._ledger = ledger
        self._caps = caps
        self._threads = Threads(tools, caps)
        self.restarts = self._threads.restarts
        self._by_id: dict[str, JoinedCall] = {}
        self._edits: set[tuple[JoinedCall, Item]] = set()
        self._replies: Counter[str] = Counter()
        self.gaps = Gaps()
        self.thread_of: dict[Node, Thread] = {}
        # Those that stood among messages.
        self.details: list[tuple[Node, tuple[Item, ...]]] = []
        self._questions: set[Hashable] = set()
        self._node: Node
        self._thread: Thread
        self._related: list[Thread]

    def read(self, node: Node) -> None:
        step = node.step
        system, history = split_system(step)
        thread, before = self._threads.find(node, system, history)
        last, is_fresh = thread.latest, thread.latest is node
        if is_cut := bool(step.notes) and may_be_cut(step):
            earlier = before if before and is_fresh else thread
            history = mended(history, earlier.input + earlier.latest.step.output)
        is_new_turn = is_fresh or self._threads.gave_final_reply(thread, node)
        is_new_turn = is_new_turn and not is_cut and not asks_again(history, thread.input, last.step.output)
        if not is_fresh and only_answers(history, last.step.output):
            thread.forget(map(key_of, history))
        start = thread.rewind(history)
        authors = self._threads.other_authors(thread, node, history[start:])
        self._node, self._thread = node, thread
        self._related = [*authors, before] if before and is_fresh else authors
        if is_fresh:
            thread.frontier = [fact for other in authors for fact in other.frontier]
        if system != thread.system:
            self._read_system(system)
        known = len(self._ledger.facts)
        self._read_input(history[start:], asker=None if is_fresh else last)
        new = self._ledger.facts[known:]
        # A question handed on by another agent, with its history, was not asked twice.
        if is_new_turn and history and not authors:
            self._repeat_question(history[-1], new)
        if not is_fresh and any(fact.type != "tool.result" and otel.FROM_HISTORY in fact.attributes for fact in new):
            self.gaps.recovered(last, OUTPUT_FIELD)
        thread.latest, thread.system, thread.input = node, system, history
        self.thread_of[node] = thread
        self._read_reply(step.output)
        self.gaps.check(node, history[start:])
        if step.error is not None:
            message = f"The model call failed: {step.error}" if step.error else "The model call failed."
            self._follow(Fact("run.error", {"message": message}, node.end_ns, node))
            thread.replied = False

    def answer(self, node: Node, text: Text, agent: Node | None) -> None:
        """Adds an agent's answer to the conversation of its last model call, `node`.

        With no `agent`, the answer only restates the model's replies. It may come back in history, and is then no news.
        """
        self._thread = self.thread_of[node]
        if agent:
            self._node = agent
            self._read_reply((text,))
            self.gaps.recovered(node, OUTPUT_FIELD)
        elif key_of(text) not in map(key_of, node.step.output):
            self._count_reply(text)

    def _read_system(self, system: tuple[Item, ...]) -> None:
        counts: dict[Hashable, int] = {}
        for item in system:
            if isinstance(item, Text) and item.text:
                key = key_of(item)
                counts[key] = counts.get(key, 0) + 1
                if self._is_new(key, counts[key]):
                    self._say(item, self._node.start_ns)

    def _read_input(self, items: tuple[Item, ...], asker: Node | None) -> None:
        """`asker` is the conversation's model call before this one."""
        thread, counts = self._thread, self._thread.in_input
        keys = list(map(key_of, items))
        occurrences = []
        for key in keys:
            counts[key] = count = counts.get(key, 0) + 1
            occurrences.append(count)
        thread.keys += keys
        chunks = chunks_among(items, [each.squeezed_replies for each in (thread, *self._related)])
        is_handed_on = asker is None and any(isinstance(item, Text) and item.kind == _RETELLING for item in items)
        waiting: dict[JoinedCall, None] = {}
        # The new facts of the assistant's turn that is being read.
        turn: list[Fact] = []
        details = []
        for place, (item, key, occurrence) in enumerate(zip(items, keys, occurrences, strict=True)):
            if isinstance(item, Call):
                waiting[invocation := self._recall(item, key, occurrence)] = None
                turn = self._join_turn(turn, invocation.call, asker)
            elif isinstance(item, Result):
                if turn and not waiting:
                    # Some emitters leave the call out of a turn that has text, so only its result follows the text.
                    asked = (other.call for other in thread.unanswered if other.call.node is asker)
                    if call := next(asked, None):
                        self._join_turn(turn, call, asker)
                self._read_result(item, key, occurrence, waiting)
                turn = []
            elif isinstance(item, Detail):
                details += [item] if self._is_new(key, occurrence) else []
            elif isinstance(item, Text):
                if item.role == "user":
                    # A call that got no result before the next turn doesn't take a later call's.
                    waiting.clear()
                if place in chunks:
                    self._ledger.told.add(item)
                is_new = place not in chunks and item.text and self._is_new(key, occurrence)
                said = [self._read_text(item, key, is_handed_on)] if is_new else []
                turn = turn + said if item.role == "assistant" else []
        self._keep_details(details)

    def _read_text(self, text: Text, key: Hashable, is_handed_on: bool) -> Fact:
        fact = self._say(text, self._node.start_ns)
        if text.role in ("assistant", "tool"):
            fact.attributes[otel.FROM_HISTORY] = True
            self._threads.said(self._thread, text)
        elif text.role == "user":
            if is_handed_on and key in self._questions:
                fact.attributes.setdefault(otel.PART, _RETELLING)
            self._questions.add(key)
        return fact

    def _join_turn(self, turn: list[Fact], call: Fact, asker: Node | None) -> list[Fact]:
        """What stands together in history was one reply. Returns the turn with the call."""
        if call.node is self._node:
            if otel.REPLY_ID not in call.attributes:
                known = turn[-1].attributes.get(otel.REPLY_ID) if turn else None
                reply_id = known or self._new_reply_id("history")
                for fact in (call, *([] if known else turn)):
                    fact.attributes[otel.REPLY_ID] = reply_id
            return [call]
        is_text_alone = bool(turn) and turn[0].type == "message" and self._thread.frontier == turn[-1:]
        if is_text_alone and call.node is asker and otel.FROM_HISTORY not in call.attributes:
            # Some emitters leave the text beside a call out of the reply. It came before the call.
            self._thread.frontier, turn[0].after, call.after = turn[0].after, call.after, turn[-1:]
            for fact in turn:
                fact.time_ns, fact.attributes[otel.REPLY_ID] = call.time_ns, call.attributes.get(otel.REPLY_ID)
        return []

    def _is_new(self, key: Hashable, occurrence: int) -> bool:
        shown = self._thread.shown
        count = shown.get(key, 0)
        for other in self._related:
            count = max(count, other.shown.get(key, 0))
        shown[key] = max(count, occurrence)
        return occurrence > count

    def _repeat_question(self, last: Item, new: list[Fact]) -> None:
        """Where memory was trimmed, a new turn may have old words."""
        if not isinstance(last, Text) or last.role != "user" or not last.text:
            return
        if not any(fact.data == {"role": "user", "text": last.text} for fact in new):
            self._say(last, self._node.start_ns)
            self._thread.shown[key_of(last)] += self._thread.latest is not self._node

    def _known(self, key: Hashable) -> list[JoinedCall]:
        calls = self._thread.calls.get(key, [])
        for other in self._related:
            if len(theirs := other.calls.get(key, ())) > len(calls):
                calls = self._thread.calls[key] = list(theirs)
        return calls

    def _aligned(self, known: list[JoinedCall], key: Hashable, occurrence: int) -> JoinedCall | None:
        """Ids can repeat and a window drops the oldest, so the last in the input is the last known."""
        place = max(0, len(known) - self._thread.in_input[key]) + occurrence - 1
        return known[place] if place < len(known) else None

    def _recall(self, call: Call, key: Hashable, occurrence: int) -> JoinedCall:
        """The invocation that a call in history stands for."""
        known = self._known(key)
        if invocation := self._aligned(known, key, occurrence):
            return invocation
        if invocation := self._otherwise_written(call, known):
            self._thread.calls.setdefault(key, []).append(invocation)
            if call.id and invocation.request.id != call.id:
                self._register(invocation, call.id)
            if invocation.request.arguments is None and call.arguments is not None:
                invocation.request = replace(invocation.request, arguments=call.arguments)
                invocation.call.attributes[otel.ARGUMENTS_FROM_HISTORY] = True
            elif arguments_differ(call, invocation.request) and call.arguments != "{}":
                edit = self._follow(Fact("lifecycle", {"name": "history_edited"}, self._node.start_ns, self._node))
                shown = {"name": call.name, "arguments": load(call.arguments or "{}")}
                edit.attributes.update({otel.CALL_ID: call.id, otel.SHOWN_TO_MODEL: shown})
            self._ledger.told.add(call)
            return invocation
        invocation = self._request(call, self._node.start_ns)
        invocation.call.attributes[otel.FROM_HISTORY] = True
        return invocation

    def _otherwise_written(self, call: Call, taken: list[JoinedCall]) -> JoinedCall | None:
        """A known call that history writes in another way: with or without its id or arguments, or edited."""
        thread = self._thread
        with_id = self._known(("id", call.id)) if call.id else []
        threads = (thread, *self._related)
        pending = (other for each in threads for other in each.unanswered if not (call.id and other.request.id))
        for other in chain(with_id, pending):
            if is_same_call(other.request, call) and other not in taken:
                return other
        asked = (other for other in thread.unanswered if other.call.node is thread.latest is not self._node)
        if call.id and not with_id and (renamed := renamed_call(call, asked, self._node.step.input)):
            renamed.is_renamed = True
            return renamed
        # Where an id stands for one call alone, other arguments under it are an edit and not another call.
        if len(with_id) == 1 and not taken and with_id[0].request.name == call.name:
            is_alone = sum(isinstance(item, Call) and item.id == call.id for item in self._node.step.input) == 1
            return with_id[0] if is_alone else None
        return None

    def _is_edit(self, invocation: JoinedCall, shown: Result, result: Result) -> bool:
        """Whether history shows this version for the first time, and it is more than another rendering."""
        if (invocation, result) in self._edits:
            return False
        self._edits.add((invocation, result))
        return wording(value_of(result)) != wording(value_of(shown))

    def _read_result(self, result: Result, key: Hashable, occurrence: int, waiting: dict[JoinedCall, None]) -> None:
        known = self._known(("id", result.id)) if result.id else []
        candidates = known if len(known) == 1 else (other for other in waiting if answers(result, other.request))
        if invocation := next(iter(candidates), None):
            waiting.pop(invocation, None)
        elif result.id:
            invocation = self._aligned(known, key, occurrence) or (known[-1] if known else self._by_id.get(result.id))
        elif not self._is_new(key, occurrence):
            return
        self._show(invocation, result, self._node.start_ns)

    def _show(self, invocation: JoinedCall | None, result: Result, time_ns: int) -> None:
        thread, node = self._thread, self._node
        is_inferred = not result.id
        if invocation is None:
            latest = takewhile(lambda other: other.call.node in (node, thread.latest), reversed(thread.unanswered))
            pending = chain(reversed(list(latest)), thread.unanswered)
            invocation = next((other for other in pending if may_answer(result, other.request)), None)
            is_inferred = invocation is not None
            if invocation is None:
                if thread.has_dropped_calls:
                    self._caps.note(node.step, "the call of a result that has no id")
                invocation = self._request(Call(result.id, result.name, None), time_ns)
                invocation.call.attributes[otel.FROM_HISTORY] = True
            elif result.id:
                self._register(invocation, result.id)
        shown = invocation.shown
        if shown is None or (shown.value is None and result.value is not None):
            invocation.shown = result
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
                edit = self._say(Text("tool", result.value), time_ns)
                edit.attributes.update({otel.FROM_HISTORY: True, otel.EDITED: True, otel.CALL_ID: result.id})

    def _read_reply(self, output: tuple[Item, ...]) -> None:
        thread, time_ns = self._thread, self._node.end_ns
        has_choices = any(getattr(item, "choice", 0) for item in output)
        if len(output) > 1 and not any(isinstance(item, Result) for item in output):
            output = tuple(sorted(output, key=lambda item: (getattr(item, "choice", 0), not isinstance(item, Text))))
        texts, thread.replied = [], bool(output)
        of_reply = {otel.REPLY_ID: self._new_reply_id(), **model_of(self._node)} if output else {}
        self._keep_details(output)
        thread.squeezed_replies.add(said_in(output))
        thread.drop_overdue()
        for item in output:
            if isinstance(item, Text) and item.text:
                fact = self._say(item, time_ns)
                self._count_reply(item)
                texts += [item.text] if not (item.kind or item.choice) else []
            elif isinstance(item, Call):
                thread.replied = thread.replied and item.hosted
                if item.hosted and self._awaits_approval(item):
                    continue
                fact = self._request(item, time_ns).call
            else:
                if isinstance(item, Result):
                    self._show(next(reversed(self._known(("id", item.id))), None), item, time_ns)
                continue
            fact.attributes |= of_reply
            if has_choices:
                fact.attributes.update({otel.CHOICE_INDEX: item.choice, otel.ALTERNATIVE: True})
        if len(texts) > 1:
            for joined in {separator.join(texts) for separator in ("", " ", "\n", "\n\n")}:
                self._count_reply(Text("assistant", joined))

    def _awaits_approval(self, call: Call) -> bool:
        """A provider that asked for approval of a call tells of it again when it runs it."""
        known = self._known(("id", call.id)) if call.id else []
        return bool(known) and known[-1].shown is None and is_same_call(known[-1].request, call)

    def _keep_details(self, items: Iterable[Item]) -> None:
        if details := tuple(item for item in items if isinstance(item, Detail)):
            self.details.append((self._node, details))
            for detail in details:
                self._thread.shown[detail] = max(1, self._thread.shown.get(detail, 0))

    def _new_reply_id(self, source: str = "") -> str:
        """The span's id, with a number where one span holds several replies."""
        span_id = "-".join(filter(None, (self._node.step.span_id, source))) or "reply"
        self._replies[span_id] += 1
        return span_id if self._replies[span_id] == 1 else f"{span_id}#{self._replies[span_id]}"

    def _count_reply(self, text: Text) -> None:
        shown, key = self._thread.shown, key_of(text)
        shown[key] = shown.get(key, 0) + 1
        self._threads.said(self._thread, text)

    def _say(self, text: Text, time_ns: int) -> Fact:
        self._ledger.told.add(text)
        attributes: dict[str, Json] = {otel.PART: text.kind} if text.kind else {}
        return self._follow(Fact("message", {"role": text.role, "text": text.text}, time_ns, self._node, attributes))

    def _follow(self, fact: Fact) -> Fact:
        fact.after, self._thread.frontier = self._thread.frontier, [self._ledger.add(fact)]
        return fact

    def _request(self, call: Call, time_ns: int) -> JoinedCall:
        thread = self._thread
        invocation = self._ledger.invoke(call, time_ns, self._node)
        invocation.call.after, thread.frontier = thread.frontier, [invocation.call]
        thread.unanswered[invocation] = None
        thread.calls.setdefault(key_of(call), []).append(invocation)
        if call.id:
            self._register(invocation, call.id)
        return invocation

    def _register(self, invocation: JoinedCall, call_id: str) -> None:
        if not invocation.request.id:
            invocation.request = replace(invocation.request, id=call_id)
        self._thread.calls.setdefault(("id", call_id), []).append(invocation)
        self._by_id[call_id] = invocation
        self._threads.said(self._thread, invocation.request)
