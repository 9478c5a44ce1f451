"""Merges events that were recorded by hand with those from spans. Where both record one thing, it appears once."""

from collections import deque
from collections.abc import Hashable

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import signature
from otel_bridge.processors.assembly.facts import Fact, JoinedCall, Ledger
from otel_bridge.processors.model.jsontext import Json, dump, load
from otel_bridge.processors.model.steps import Call, ManualEvent, Step


def merge_manual(steps: list[Step], ledger: Ledger) -> None:
    events = [
        (step, item.type, load(item.data))
        for step in sorted(steps, key=lambda step: step.order)
        for item in step.output
        if isinstance(item, ManualEvent)
    ]
    merger = _Merger(ledger, {data["call_id"] for _, kind, data in events if kind == "tool.call"})
    before: list[Fact] = []
    for step, kind, data in events:
        attributes = data.pop("attributes", {})
        known = len(ledger.facts)
        fact = merger.place(kind, data, step.start_ns)
        fact.attributes = attributes | fact.attributes
        for new in ledger.facts[known:]:
            new.source, new.after = step.emitter, new.after + before
        before = [fact] if len(ledger.facts) > known else [*before[:1], fact]


class _Merger:
    def __init__(self, ledger: Ledger, recorded_ids: set[str]) -> None:
        self._ledger = ledger
        self._calls: dict[str, JoinedCall] = {}
        self._facts: dict[Hashable, deque[Fact]] = {}
        self._invocations: dict[Hashable, deque[JoinedCall]] = {}
        for fact in ledger.facts:
            if key := _key(fact.type, fact.data):
                self._facts.setdefault(key, deque()).append(fact)
        for invocation in ledger.invocations:
            request = invocation.request
            key = request.id if request.id in recorded_ids else signature(request)
            self._invocations.setdefault(key, deque()).append(invocation)

    def place(self, kind: str, data: dict[str, Json], time_ns: int) -> Fact:
        if kind == "tool.call":
            return self._call(Call(data["call_id"], data["name"], dump(data["arguments"])), time_ns).call
        if kind == "tool.result":
            call = Call(data.pop("call_id"), data.pop("name"), None)
            invocation = self._calls.pop(call.id, None) or self._call(call, time_ns)
            self._calls.pop(call.id, None)
            invocation.recorded = data
            return self._ledger.answer(invocation, time_ns, None)
        if same := self._facts.get(_key(kind, data)):
            return same.popleft()
        return self._ledger.add(Fact(kind, data, time_ns, None))

    def _call(self, call: Call, time_ns: int) -> JoinedCall:
        keys = (call.id, signature(call), (call.name, None))
        if same := next(filter(None, map(self._invocations.get, keys)), None):
            invocation = same.popleft()
            request = invocation.request
            invocation.request = replace(
                request, id=request.id or call.id, arguments=request.arguments or call.arguments
            )
        else:
            invocation = self._ledger.invoke(call, time_ns, None)
        self._calls[call.id] = invocation
        return invocation


def _key(kind: str, data: dict[str, Json]) -> Hashable:
    if kind == "message":
        return data["role"], data["text"].strip()
    if kind == "lifecycle" and data["name"] == "invoke_agent":
        return kind, data.get("status")
    return (kind, data["message"]) if kind == "run.error" else None
