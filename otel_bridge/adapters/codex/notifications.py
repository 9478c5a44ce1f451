"""Projects the app-server's notifications into evidence.

Codex tells a turn twice. Its *items* are what it did: commands, file changes, MCP calls. Its *raw items*, where they
are switched on, are what the model asked for and was shown, and only they hold a call that Codex refused. Both name
a call by one id, so each call and result is recorded from whichever shows it, once.
"""

import threading
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary, proxy

from msgspec.structs import replace

from otel_bridge.adapters.dialogue import Dialogue
from otel_bridge.adapters.recording import Recorder, sparing_agent
from otel_bridge.processors.assembly.answer import spoken_text
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import Call, Item, Loss, Result, Text
from otel_bridge.processors.reading.payloads import (
    Object,
    first_of,
    list_of,
    make_call,
    make_result,
    object_of,
    read_messages,
    text_of,
)
from otel_bridge.processors.reading.payloads.items import without_bytes

# For each kind of item that is a call: the keys of its arguments, and those of its outcome.
_CALLS = {
    "commandExecution": (("command", "cwd"), ("exitCode",)),
    "fileChange": (("changes",), ()),
    "mcpToolCall": ((), ("result", "error")),
    "dynamicToolCall": ((), ("contentItems",)),
    "collabAgentToolCall": (("prompt", "model", "receiverThreadIds"), ("agentsStates",)),
    "webSearch": (("query", "action"), ("results",)),
    "imageView": (("path",), ()),
    "imageGeneration": (("revisedPrompt",), ("result", "savedPath")),
}
_HOSTED = ("webSearch", "imageGeneration")
_DELTA_ROLES = {"item/agentMessage/delta": "assistant", "item/commandExecution/outputDelta": "tool"}
# Whenever Codex runs one of these, it starts an item.
_ITEM_TOOLS = frozenset({"exec_command", "shell", "shell_command", "apply_patch"})
_NO_RAW_ITEMS = (
    "a Codex thread sent no raw items, so its instructions and any call that Codex refused are unseen. "
    "Initialize with experimentalApi, and start the thread with experimentalRawEvents."
)


class _Thread:
    """One conversation. A sub-agent has its own."""

    def __init__(self, recorder: Recorder, thread_id: str) -> None:
        self._recorder, self._observe, self._dialogue = recorder, recorder.observe, Dialogue(recorder, thread_id)
        # The model's reply comes item by item. It is recorded once anything else happens.
        self._reply: list[Item] = []
        self._reply_ns = 0
        self._last_said = ""
        # The calls so far, by their ids.
        self._calls: dict[str, Call] = {}
        self._marks = {"codex.thread_id": thread_id} if thread_id else {}
        self._has_raw_items = self._is_in_turn = False
        # By call id: asked for in a raw item; answered; the latest state of its item; its output, not yet recorded.
        self._asked: set[str] = set()
        self._answered: set[str] = set()
        self._items: dict[str, Object] = {}
        self._outputs: dict[str, Result] = {}
        self._deltas: dict[str, tuple[str, list[str]]] = {}
        self._errors: set[tuple[Json, str]] = set()

    def read(self, method: str, params: Object) -> None:
        item = object_of(params.get("item"))
        if method == "rawResponseItem/completed":
            self._read_raw(item)
        elif method == "item/started":
            self._start(item)
        elif method == "item/completed":
            self._complete(item)
        elif method in _DELTA_ROLES:
            self._deltas.setdefault(text_of(params.get("itemId")), (_DELTA_ROLES[method], []))[1].append(
                params["delta"]
            )
        elif method == "item/commandExecution/terminalInteraction" and not self._has_raw_items:
            self._lifecycle("terminal_input", None, call_id=params.get("itemId"), stdin=params.get("stdin"))
        elif method == "error" and params.get("willRetry"):
            self._lifecycle("model_retry", "error", error=object_of(params.get("error")).get("message"))
        elif method == "error":
            self._fail(params.get("turnId"), object_of(params.get("error")))
        elif method == "turn/started":
            self._is_in_turn = True
        elif method == "turn/completed":
            self._end_turn(object_of(params.get("turn")))

    def conclude(self) -> None:
        if self._last_said:
            self._dialogue.conclude(self._last_said)

    def close(self) -> None:
        self._settle()
        if self._is_in_turn:
            self._observe.note(Loss.INTERRUPTED, "Codex, or a sub-agent of it, was stopped in the middle of its turn.")

    def _settle(self) -> None:
        """Records what was held back for an item that has not completed."""
        self._release_outputs()
        self._end_reply()
        for item_id, (role, pieces) in self._deltas.items():
            # As one text: a secret that is split over two events would match no rule.
            self._observe.message_delta(role, "".join(pieces), **self._marks, **{"codex.item_id": item_id})
        self._deltas.clear()

    def _read_raw(self, raw: Object) -> None:
        self._has_raw_items = True
        for item in read_messages(raw):
            if isinstance(item, Result):
                self._outputs[item.id] = item
                if self._items.get(item.id, {}).get("status") != "inProgress":
                    self._release(item.id)
            elif isinstance(item, Call):
                self._release_outputs()
                if item.id in self._answered and not item.hosted:
                    self._forget(item.id)
                self._asked.add(item.id)
                self._ask(replace(item, name=f"{raw['namespace']}.{item.name}") if raw.get("namespace") else item)
            elif isinstance(item, Text) and item.role != "assistant":
                self._tell(item)

    def _start(self, item: Object) -> None:
        if (kind := item.get("type")) not in _CALLS:
            return
        self._items[item["id"]] = item
        # What a hosted tool was asked is known only once it has completed.
        if kind not in _HOSTED:
            self._run(_call_of(item))

    def _complete(self, item: Object) -> None:
        kind = item.get("type")
        self._deltas.pop(text_of(item.get("id")), None)
        if kind in _CALLS:
            self._items[item["id"]] = item
            (self._ask if kind in _HOSTED else self._run)(_call_of(item))
            self._record_effects(item)
            if item["id"] not in self._asked:
                self._outputs.setdefault(item["id"], _result_of(item))
            self._release(item["id"])
        elif kind in ("agentMessage", "plan"):
            self._say(Text("assistant", item.get("text"), "plan" if kind == "plan" else ""))
        elif kind == "reasoning":
            for text in list_of(item.get("summary")) + list_of(item.get("content")):
                self._say(Text("assistant", text, "reasoning"))
        elif kind in ("userMessage", "hookPrompt"):
            if not self._has_raw_items:
                for part in read_messages({"role": "user", "content": first_of(item, "content", "fragments")}):
                    if isinstance(part, Text):
                        self._tell(part)
        else:
            self._lifecycle(text_of(kind) or "item", "completed", item=item)

    def _record_effects(self, item: Object) -> None:
        marks, status = self._marks | {"codex.call_id": item["id"]}, item.get("status")
        # A command that was declined has no exit code, and none is made up. Its call and result tell of it.
        if item["type"] == "commandExecution" and item.get("exitCode") is not None:
            output = item.get("aggregatedOutput") or ""
            self._observe.command_result(
                item["command"], item["exitCode"], output, status, cwd=item.get("cwd"), **marks
            )
        elif item["type"] == "fileChange":
            for change in item["changes"]:
                kind = object_of(change.get("kind"))
                details = {"kind": kind.get("type")} | (
                    {"move_path": kind["move_path"]} if kind.get("move_path") else {}
                )
                self._observe.file_change(change["path"], change.get("diff") or "", None, status, **details, **marks)

    def _tell(self, text: Text) -> None:
        self._release_outputs()
        self._end_reply()
        self._dialogue.told(text, self._marks)

    def _say(self, text: Text) -> None:
        if not isinstance(text.text, str) or not text.text:
            return
        self._release_outputs()
        if any(not isinstance(item, Text) or item.kind != "reasoning" for item in self._reply):
            self._end_reply()
        self._add_to_reply(text)

    def _ask(self, call: Call) -> None:
        if not call.id or call.id not in self._calls:
            self._release_outputs()
            self._calls[call.id] = call
            self._add_to_reply(call)

    def _run(self, call: Call) -> None:
        """The model's own wording of the call stands, where a raw item has shown it."""
        if call.id not in self._calls:
            self._release_outputs()
        self._end_reply()
        if call.id not in self._answered:
            self._dialogue.running(self._calls.setdefault(call.id, call), self._marks)

    def _add_to_reply(self, item: Item) -> None:
        self._reply.append(item)
        self._reply_ns = self._recorder.tick()

    def _end_reply(self) -> None:
        if reply := self._reply:
            self._reply, self._last_said = [], spoken_text(reply) or self._last_said
            self._dialogue.replied(reply, self._marks, end_ns=self._reply_ns)

    def _forget(self, call_id: str) -> None:
        """Some providers use an id again, for another call."""
        self._answered.remove(call_id)
        self._items.pop(call_id, None)
        self._calls.pop(call_id, None)

    def _release_outputs(self) -> None:
        """An output waits for its item's status only until the model goes on."""
        for call_id in list(self._outputs):
            self._release(call_id)

    def _release(self, call_id: str) -> None:
        if (result := self._outputs.pop(call_id, None)) is None or call_id in self._answered:
            return
        item, call = self._items.get(call_id, {}), self._calls.get(call_id) or Call(call_id, result.name, None)
        status = "not_started" if not item and call.name in _ITEM_TOOLS else item.get("status")
        if status in ("declined", "not_started"):
            result = replace(result, is_error=True, status="denied")
        elif status == "failed" or item.get("success") is False:
            result = replace(result, is_error=True)
        if call.hosted:
            self._add_to_reply(result)
        else:
            self._end_reply()
            self._dialogue.running(call, self._marks)
            marks = self._marks | ({"codex.status": status} if status else {})
            self._dialogue.answered(result, marks, is_shown=call_id in self._asked)
        if call_id:
            self._answered.add(call_id)

    def _end_turn(self, turn: Object) -> None:
        self._is_in_turn = False
        self._settle()
        if turn.get("error"):
            self._fail(turn.get("id"), turn["error"])
        self._lifecycle("turn", turn.get("status"))
        if not self._has_raw_items:
            self._observe.note(Loss.NOT_OBSERVABLE, _NO_RAW_ITEMS)

    def _fail(self, turn_id: Json, error: Object) -> None:
        """A turn's failure is told as it happens, and again as the turn ends."""
        if (key := (turn_id, text_of(error.get("message")))) not in self._errors:
            self._errors.add(key)
            self._end_reply()
            self._observe.error(key[1], details=error.get("additionalDetails"), **self._marks)

    def _lifecycle(self, name: str, status: str | None, **attributes: Json) -> None:
        self._end_reply()
        self._observe.lifecycle(name, status, **self._marks, **attributes)


def _call_of(item: Object) -> Call:
    keys, _ = _CALLS[item["type"]]
    name = ".".join(filter(None, (first_of(item, "server", "namespace"), item.get("tool")))) or item["type"]
    arguments = {key: item[key] for key in keys if key in item} if keys else item.get("arguments") or {}
    return make_call(item["id"], name, arguments, hosted=item["type"] in _HOSTED)


def _result_of(item: Object) -> Result:
    _, keys = _CALLS[item["type"]]
    outcome = {key: item[key] for key in ("status", *keys) if item.get(key) is not None}
    return make_result(item["id"], None, without_bytes(outcome) if item["type"] == "imageGeneration" else outcome)


class _Run:
    """The threads of one run. The first to have a turn is the outermost agent's."""

    def __init__(self, observe: EvidenceCollector) -> None:
        self._recorder = Recorder(observe, "codex")
        self._threads: dict[str, _Thread] = {}
        self._with_turns: dict[_Thread, None] = {}

    def read(self, method: str, params: Object) -> None:
        if (thread_id := text_of(params.get("threadId"))) not in self._threads:
            self._threads[thread_id] = _Thread(self._recorder, thread_id)
            self._recorder.observe.journal.before_close(self._threads[thread_id].close)
        (thread := self._threads[thread_id]).read(method, params)
        if method == "turn/started":
            self._with_turns[thread] = None
        elif method == "turn/completed" and len(self._with_turns) > 1 and thread is next(iter(self._with_turns)):
            thread.conclude()


_runs: WeakKeyDictionary[EvidenceCollector, _Run] = WeakKeyDictionary()
_lock = threading.Lock()


def observe_codex_notification(message: Mapping[str, Any], observe: EvidenceCollector | None) -> None:
    """Records one JSON-RPC message from `codex app-server`. Give it each of a run's, in order. It never raises."""
    if observe is None:
        return
    with sparing_agent(observe, "codex"):
        if "id" in message or "method" not in message:
            return
        params = object_of(json_value(message.get("params")))
        with _lock:
            if observe not in _runs:
                # A strong reference from the value would keep the key alive for ever.
                _runs[observe] = _Run(proxy(observe))
            run = _runs[observe]
        run.read(message["method"], params)
