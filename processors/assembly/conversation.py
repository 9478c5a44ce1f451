"""Turns model calls into messages, calls and results, each once.

An input item is a repeat only while it occurs no more often in that input than its conversation has shown it.
Whatever else is there is kept: a forged turn or an edited result is the very evidence wanted. A reply is always new.
"""

from collections import Counter
from collections.abc import Hashable, Iterable

from otel_bridge.processors.assembly.equivalence import (
    said_in,
)
from otel_bridge.processors.assembly.exchange import Exchange
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger, model_of
from otel_bridge.processors.assembly.gaps import OUTPUT_FIELD, Gaps
from otel_bridge.processors.assembly.inputs import (
    asks_again,
    chunks_among,
    key_of,
    may_be_cut,
    mended,
    only_answers,
    split_system,
)
from otel_bridge.processors.assembly.matching import Caps
from otel_bridge.processors.assembly.pairing import CallPairing
from otel_bridge.processors.assembly.threads import Thread, Threads
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.steps import Call, Detail, Item, Result, Text

# The part of a message in which a framework tells one agent what another was told or did.
_RETELLING = "retelling"


class Conversations:
    def __init__(self, ledger: Ledger, tools: list[Node], caps: Caps) -> None:
        self._ledger = ledger
        self._threads = Threads(tools, caps)
        self.restarts = self._threads.restarts
        self._calls = CallPairing(ledger, self._threads, caps)
        self._replies: Counter[str] = Counter()
        self.gaps = Gaps()
        self.thread_of: dict[Node, Thread] = {}
        # Those that stood among messages.
        self.details: list[tuple[Node, tuple[Item, ...]]] = []
        self._questions: set[Hashable] = set()

    def read(self, node: Node) -> None:
        step = node.step
        system, history = split_system(step)
        thread, before = self._threads.find(node, system, history)
        last, is_fresh = thread.latest, thread.latest is node
        if is_cut := bool(step.notes) and may_be_cut(step):
            earlier = before if before and is_fresh else thread
            history = mended(history, earlier.input + earlier.latest.step.output)
            system = mended(system, earlier.system)
        is_new_turn = is_fresh or self._threads.gave_final_reply(thread, node)
        is_new_turn = is_new_turn and not is_cut and not asks_again(history, thread.input, last.step.output)
        if not is_fresh and only_answers(history, last.step.output):
            thread.forget(map(key_of, history))
        start = thread.rewind(history)
        authors = self._threads.other_authors(thread, node, history[start:])
        at = Exchange(node, thread, [*authors, before] if before and is_fresh else authors, self._ledger)
        if is_fresh:
            thread.frontier = [fact for other in authors for fact in other.frontier]
        if system != thread.system:
            self._read_system(at, system)
        known = len(self._ledger.facts)
        self._read_input(at, history[start:], asker=None if is_fresh else last)
        new = self._ledger.facts[known:]
        # A question handed on by another agent, with its history, was not asked twice.
        if is_new_turn and history and not authors:
            self._repeat_question(at, history[-1], new)
        if not is_fresh and any(fact.type != "tool.result" and otel.FROM_HISTORY in fact.attributes for fact in new):
            self.gaps.recovered(last, OUTPUT_FIELD)
        thread.latest, thread.system, thread.input = node, system, history
        self.thread_of[node] = thread
        self._read_reply(at, step.output)
        self.gaps.check(node, history[start:])
        if step.error is not None:
            message = f"The model call failed: {step.error}" if step.error else "The model call failed."
            at.follow(Fact("run.error", {"message": message}, node.end_ns, node))
            thread.replied = False

    def answer(self, node: Node, text: Text, agent: Node | None) -> None:
        """Adds an agent's answer to the conversation of its last model call, `node`.

        With no `agent`, the answer only restates the model's replies. It may come back in history, and is then no news.
        """
        at = Exchange(agent or node, self.thread_of[node], [], self._ledger)
        if agent:
            self._read_reply(at, (text,))
            self.gaps.recovered(node, OUTPUT_FIELD)
        elif key_of(text) not in map(key_of, node.step.output):
            self._count_reply(at, text)

    def _read_system(self, at: Exchange, system: tuple[Item, ...]) -> None:
        counts: dict[Hashable, int] = {}
        for item in system:
            if isinstance(item, Text) and item.text:
                key = key_of(item)
                counts[key] = counts.get(key, 0) + 1
                if at.is_new(key, counts[key]):
                    at.say(item, at.node.start_ns)

    def _read_input(self, at: Exchange, items: tuple[Item, ...], asker: Node | None) -> None:
        """`asker` is the conversation's model call before this one."""
        thread, counts = at.thread, at.thread.in_input
        keys = list(map(key_of, items))
        occurrences = []
        for key in keys:
            counts[key] = count = counts.get(key, 0) + 1
            occurrences.append(count)
        thread.keys += keys
        chunks = chunks_among(items, [each.squeezed_replies for each in (thread, *at.related)])
        is_handed_on = asker is None and any(isinstance(item, Text) and item.kind == _RETELLING for item in items)
        waiting: dict[JoinedCall, None] = {}
        # The new facts of the assistant's turn that is being read.
        turn: list[Fact] = []
        details = []
        for place, (item, key, occurrence) in enumerate(zip(items, keys, occurrences, strict=True)):
            if isinstance(item, Call):
                waiting[invocation := self._calls.recall(at, item, key, occurrence)] = None
                turn = self._join_turn(at, turn, invocation.call, asker)
            elif isinstance(item, Result):
                if turn and not waiting:
                    # Some emitters leave the call out of a turn that has text, so only its result follows the text.
                    asked = (other.call for other in thread.unanswered if other.call.node is asker)
                    if call := next(asked, None):
                        self._join_turn(at, turn, call, asker)
                self._calls.read_result(at, item, key, occurrence, waiting)
                turn = []
            elif isinstance(item, Detail):
                details += [item] if at.is_new(key, occurrence) else []
            elif isinstance(item, Text):
                if item.role == "user":
                    # A call that got no result before the next turn doesn't take a later call's.
                    waiting.clear()
                if place in chunks:
                    self._ledger.told.add(item)
                is_new = place not in chunks and item.text and at.is_new(key, occurrence)
                said = [self._read_text(at, item, key, is_handed_on)] if is_new else []
                turn = turn + said if item.role == "assistant" else []
        self._keep_details(at, details)

    def _read_text(self, at: Exchange, text: Text, key: Hashable, is_handed_on: bool) -> Fact:
        fact = at.say(text, at.node.start_ns)
        if text.role in ("assistant", "tool"):
            fact.attributes[otel.FROM_HISTORY] = True
            self._threads.said(at.thread, text)
        elif text.role == "user":
            if is_handed_on and key in self._questions:
                fact.attributes.setdefault(otel.PART, _RETELLING)
            self._questions.add(key)
        return fact

    def _join_turn(self, at: Exchange, turn: list[Fact], call: Fact, asker: Node | None) -> list[Fact]:
        """What stands together in history was one reply. Returns the turn with the call."""
        if call.node is at.node:
            if otel.REPLY_ID not in call.attributes:
                known = turn[-1].attributes.get(otel.REPLY_ID) if turn else None
                reply_id = known or self._new_reply_id(at, "history")
                for fact in (call, *([] if known else turn)):
                    fact.attributes[otel.REPLY_ID] = reply_id
            return [call]
        is_text_alone = bool(turn) and turn[0].type == "message" and at.thread.frontier == turn[-1:]
        if is_text_alone and call.node is asker and otel.FROM_HISTORY not in call.attributes:
            # Some emitters leave the text beside a call out of the reply. It came before the call.
            at.thread.frontier, turn[0].after, call.after = turn[0].after, call.after, turn[-1:]
            for fact in turn:
                fact.time_ns, fact.attributes[otel.REPLY_ID] = call.time_ns, call.attributes.get(otel.REPLY_ID)
        return []

    def _repeat_question(self, at: Exchange, last: Item, new: list[Fact]) -> None:
        """Where memory was trimmed, a new turn may have old words."""
        if not isinstance(last, Text) or last.role != "user" or not last.text:
            return
        if not any(fact.data == {"role": "user", "text": last.text} for fact in new):
            at.say(last, at.node.start_ns)
            at.thread.shown[key_of(last)] += at.thread.latest is not at.node

    def _read_reply(self, at: Exchange, output: tuple[Item, ...]) -> None:
        thread, time_ns = at.thread, at.node.end_ns
        has_choices = any(getattr(item, "choice", 0) for item in output)
        if len(output) > 1 and not any(isinstance(item, Result) for item in output):
            output = tuple(sorted(output, key=lambda item: (getattr(item, "choice", 0), not isinstance(item, Text))))
        texts, thread.replied = [], bool(output)
        of_reply = {otel.REPLY_ID: self._new_reply_id(at), **model_of(at.node)} if output else {}
        self._keep_details(at, output)
        thread.squeezed_replies.add(said_in(output))
        thread.drop_overdue()
        for item in output:
            if isinstance(item, Text) and item.text:
                fact = at.say(item, time_ns)
                self._count_reply(at, item)
                texts += [item.text] if not (item.kind or item.choice) else []
            elif isinstance(item, Call):
                thread.replied = thread.replied and item.hosted
                if item.hosted and self._calls.awaits_approval(at, item):
                    continue
                fact = self._calls.request(at, item, time_ns).call
            else:
                if isinstance(item, Result):
                    self._calls.show(at, next(reversed(at.known(("id", item.id))), None), item, time_ns)
                continue
            fact.attributes |= of_reply
            if has_choices:
                fact.attributes.update({otel.CHOICE_INDEX: item.choice, otel.ALTERNATIVE: True})
        if len(texts) > 1:
            for joined in {separator.join(texts) for separator in ("", " ", "\n", "\n\n")}:
                self._count_reply(at, Text("assistant", joined))

    def _keep_details(self, at: Exchange, items: Iterable[Item]) -> None:
        if details := tuple(item for item in items if isinstance(item, Detail)):
            self.details.append((at.node, details))
            for detail in details:
                at.thread.shown[detail] = max(1, at.thread.shown.get(detail, 0))

    def _new_reply_id(self, at: Exchange, source: str = "") -> str:
        """The span's id, with a number where one span holds several replies."""
        span_id = "-".join(filter(None, (at.node.step.span_id, source))) or "reply"
        self._replies[span_id] += 1
        return span_id if self._replies[span_id] == 1 else f"{span_id}#{self._replies[span_id]}"

    def _count_reply(self, at: Exchange, text: Text) -> None:
        shown, key = at.thread.shown, key_of(text)
        shown[key] = shown.get(key, 0) + 1
        self._threads.said(at.thread, text)
