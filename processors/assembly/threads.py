"""Which conversation a model call continues, and what that conversation has shown so far."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from itertools import islice

from otel_bridge.processors.assembly.equivalence import is_same_call
from otel_bridge.processors.assembly.facts import Fact, JoinedCall
from otel_bridge.processors.assembly.inputs import only_answers, reply_key
from otel_bridge.processors.assembly.matching import MAX_CANDIDATES, Caps
from otel_bridge.processors.assembly.tree import Node, Scope
from otel_bridge.processors.model.steps import Call, Item, Result, Text


class Thread:
    """One conversation with a model."""

    def __init__(self, node: Node, opening: tuple[Item, ...]) -> None:
        self.latest = node
        # Its first input.
        self.opening = opening
        self.system: tuple[Item, ...] = ()
        # The latest input, the key of each of its items, and how often each key occurs in it.
        self.input: tuple[Item, ...] = ()
        self.keys: list[Hashable] = []
        self.in_input: dict[Hashable, int] = {}
        # How often the conversation has shown each text.
        self.shown: dict[Hashable, int] = {}
        # Its calls by id, and by each way in which they were written.
        self.calls: dict[Hashable, list[JoinedCall]] = {}
        # The `reply_key` of all that its model said.
        self.said: set[str] = set()
        self.unanswered: dict[JoinedCall, None] = {}
        # What the next fact follows.
        self.frontier: list[Fact] = []
        # The latest reply was text alone.
        self.replied = False
        # The text of each reply without its spaces, since history may hold it in the chunks that were streamed.
        self.squeezed_replies: set[str] = set()
        # Another conversation goes on from one of its replies.
        self.is_quoted = False
        self.has_dropped_calls = False

    def forget(self, keys: Iterable[Hashable]) -> None:
        """Makes these items count as new in the next input."""
        self.input, self.keys, self.in_input = (), [], {}
        for key in keys:
            self.shown.pop(key, None)

    def drop_overdue(self) -> None:
        """Only so many unanswered calls of earlier replies may still get a result that has no id."""
        while len(self.unanswered) > MAX_CANDIDATES:
            self.has_dropped_calls = True
            del self.unanswered[next(iter(self.unanswered))]

    def has_made(self, call: Call) -> bool:
        return any(is_same_call(known.request, call) for known in reversed(self.calls.get(("id", call.id), ())))

    def rewind(self, history: tuple[Item, ...]) -> int:
        """Forgets the latest input from where `history` parts from it, and returns that place."""
        old = self.input
        if history[: len(old)] == old:
            return len(old)
        place = next((at for at, (a, b) in enumerate(zip(old, history, strict=False)) if a != b), len(history))
        # Results without ids are paired by position, so go back to the first of their calls.
        while place and not isinstance(old[place], Text):
            if isinstance(old[place], Call) and not isinstance(old[place - 1], Call):
                break
            place -= 1
        for key in self.keys[place:]:
            self.in_input[key] -= 1
        del self.keys[place:]
        return place


def _starts_over(before: Thread, node: Node, history: tuple[Item, ...]) -> bool:
    """A conversation had got under way, and the agent gets a first input once more: it was run again."""
    latest = before.latest
    is_under_way = bool(before.said) and (latest.step.error is None or before.input != history)
    has_words = any(isinstance(item, Text) and item.text for item in history)
    if not (is_under_way and has_words and latest.end_ns <= node.start_ns):
        return False
    is_in_later_trace = latest.step.trace_id != node.step.trace_id
    if history == before.opening:
        return is_in_later_trace or (latest.agent_span is not node.agent_span and _is_outermost(node.agent_span))
    # Another question may be the next turn of an agent that sends only what is new. That names its conversation.
    is_question = all(isinstance(item, Text) and item.role == "user" for item in history)
    return is_in_later_trace and is_question and before.replied and bool(node.parent) and not node.step.conversation


def _is_outermost(agent: Node | None) -> bool:
    return agent is not None and agent.agent_span is None and agent.tool_span is None


class Threads:
    def __init__(self, tools: list[Node], caps: Caps) -> None:
        """`tools` are the tool spans that no reply explains."""
        self.restarts: list[Node] = []
        self._caps = caps
        # The conversations that gave each reply, latest last.
        self._authors: dict[str, dict[Thread, None]] = {}
        self._latest: dict[tuple[Node | None, str, int, tuple[Item, ...]], Thread] = {}
        self._of_scope: dict[Scope, Thread] = {}
        # The latest under each set of instructions.
        self._side_calls: dict[tuple[Item, ...], Thread] = {}
        self._tool_starts: dict[Scope, list[int]] = {}
        for tool in sorted(tools, key=lambda tool: tool.start_ns):
            self._tool_starts.setdefault(tool.scope, []).append(tool.start_ns)

    def said(self, thread: Thread, item: Item) -> None:
        if (key := reply_key(item)) and not thread.latest.step.side_call:
            thread.said.add(key)
            authors = self._authors.setdefault(key, {})
            authors.pop(thread, None)
            authors[thread] = None

    def _latest_authors(self, key: str) -> list[Thread]:
        return list(islice(reversed(self._authors[key]), MAX_CANDIDATES))

    def _give_up(self, key: str, node: Node) -> None:
        if len(self._authors[key]) > MAX_CANDIDATES:
            self._caps.note(node.step, "the conversation that a model call continues")

    def other_authors(self, thread: Thread, node: Node, items: tuple[Item, ...]) -> list[Thread]:
        """The other conversations whose replies these items hold, as after a handoff."""
        found: dict[Thread, None] = {}
        called = {item.id for item in items if isinstance(item, Call)}
        for item, following in zip(items, (*items[1:], None), strict=True) if items else ():
            key = reply_key(item)
            if key in thread.said or key not in self._authors or (isinstance(item, Result) and item.id in called):
                continue
            # Words and ids can be equal by chance, so the call that goes with them must be the author's too.
            call = item if isinstance(item, Call) else following if isinstance(item, Text) else None
            for author in self._latest_authors(key):
                if not (isinstance(call, Call) and call.id) or author.has_made(call):
                    found[author], author.is_quoted = None, True
                    break
            else:
                self._give_up(key, node)
        return list(found)

    def find(self, node: Node, system: tuple[Item, ...], history: tuple[Item, ...]) -> tuple[Thread, Thread | None]:
        """The call's conversation, and the agent's one before, whose texts are not new if they are sent again."""
        if node.step.side_call:
            # It may be shown the conversation, but what it is told is still news to the next turn.
            before, self._side_calls[system] = self._side_calls.get(system), Thread(node, history)
            return self._side_calls[system], before
        place = (node.tool_span, node.agent, node.step.conversation, system)
        before = self._latest.get(place) or self._under_other_instructions(node, system, history)
        thread = self._whose_reply_is_in(history, node, system)
        if thread is None:
            if before and _starts_over(before, node, history):
                self.restarts.append(node)
                before = None
            thread = before if before and self._is_unfinished(before, node) else Thread(node, history)
        self._latest[place] = self._of_scope[node.scope] = thread
        return thread, before

    def _under_other_instructions(
        self, node: Node, system: tuple[Item, ...], history: tuple[Item, ...]
    ) -> Thread | None:
        """The agent's latest conversation, where its instructions only gained a summary, or the input is no start."""
        thread = self._of_scope.get(node.scope)
        if thread is None or thread.latest.end_ns > node.start_ns:
            return None
        latest = thread.latest
        if latest.tool_span is not node.tool_span or latest.step.conversation != node.step.conversation:
            return None
        goes_on = history[:1] == thread.input[:1] and any(map(reply_key, history))
        return thread if goes_on or (system and system[:1] == thread.system[:1]) else None

    def _whose_reply_is_in(self, history: tuple[Item, ...], node: Node, system: tuple[Item, ...]) -> Thread | None:
        own: list[Thread] = []
        mine = self._of_scope.get(node.scope)
        for key in filter(self._authors.__contains__, map(reply_key, reversed(history))):
            authors = self._latest_authors(key)
            # However many other agents said the same, this one's own conversation is tried.
            if mine and key in mine.said and mine not in authors:
                authors.insert(0, mine)
            if own := [
                thread
                for thread in authors
                if thread.latest.tool_span is node.tool_span and thread.latest.agent == node.agent
            ]:
                break
            self._give_up(key, node)
        if len(own) < 2:
            return own[0] if own else None

        def fit(thread: Thread) -> tuple[bool, ...]:
            is_prefix = len(thread.input) < len(history) and history[: len(thread.input)] == thread.input
            is_named_alike = thread.latest.step.conversation == node.step.conversation
            is_answered = only_answers(history, thread.latest.step.output)
            is_in_scope = thread.latest.agent_span is node.agent_span
            return is_named_alike, thread.system == system, is_answered, is_prefix, is_in_scope

        return max(dict.fromkeys(own), key=fit)

    def _is_unfinished(self, thread: Thread, node: Node) -> bool:
        """A retry, or the next step of an agent whose history leaves out its replies."""
        latest = thread.latest
        if latest.step.error is not None:
            return True
        overlaps = latest.step.start_ns < node.step.end_ns and node.step.start_ns < latest.step.end_ns
        return latest.agent_span is node.agent_span and not overlaps and not self.gave_final_reply(thread, node)

    def gave_final_reply(self, thread: Thread, node: Node) -> bool:
        """Some emitters leave calls out of a reply, so a tool that ran after it also shows that it wasn't final."""
        if not thread.replied or thread.latest.agent_span is not node.agent_span:
            return thread.replied
        starts = self._tool_starts.get(node.scope, [])
        return bisect_right(starts, thread.latest.start_ns) >= bisect_left(starts, node.start_ns)
