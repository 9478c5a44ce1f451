"""A model on loopback that plays the scenarios of tests/corpus/scenarios.json.

    with scripted_model() as model:
        client = OpenAI(base_url=model.base_url, api_key="unused")

It speaks OpenAI's Chat Completions and Responses, and Anthropic's Messages (at `model.origin`), streamed or not.
It keeps no state: a request's markers say which scenario it belongs to and how far that has come, so any number of
conversations can run at once. It needs only the standard library, and `python scripted_model.py` serves it alone.
"""

import json
import threading
import uuid
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SCENARIOS = json.loads((Path(__file__).parents[1] / "corpus" / "scenarios.json").read_text(encoding="utf-8"))
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


def steps_of(scenario):
    return [step for turn in scenario["turns"] for step in turn["steps"]]


class ScriptedTools:
    """The tools of one conversation: `tools.run(name, arguments)` gives the scripted result, or raises it."""

    def __init__(self, scenario):
        self._calls = [call for step in steps_of(scenario) for call in step["calls"]]
        self._runs = Counter()

    def run(self, name, arguments=None):
        calls = [call for call in self._calls if call["name"] == name]
        call = calls[min(self._runs[name], len(calls) - 1)]
        self._runs[name] += 1
        if call["is_error"]:
            raise RuntimeError(call["result"])
        return call["result"]


def next_reply(scenarios, request):
    """The text, calls as (id, name, arguments) and an id for the step after the last one that the request shows."""
    seen = json.dumps(request)
    name, scenario = next(
        (name, scenario)
        for name, scenario in scenarios.items()
        if any(turn["user"]["marker"] in seen for turn in scenario["turns"]) or f"_{name}-step" in seen
    )
    steps, place = steps_of(scenario), 0
    for index, step in enumerate(steps):
        marks = [mark for call in step["calls"] for mark in (call["id"], call["marker"])]
        marks += [f"_{name}-step{index}-", *([step["assistant"]["marker"]] if step["assistant"] else [])]
        if any(mark in seen for mark in marks):
            place = index + 1
    step = steps[min(place, len(steps) - 1)]
    text = step["assistant"]["text"] if step["assistant"] else ""
    offered = [tool.get("function", tool).get("name", "") for tool in request.get("tools") or []]
    calls = [
        # Some frameworks put a prefix before each tool's name.
        (call["id"], next((tool for tool in offered if tool.endswith(call["name"])), call["name"]), call["arguments"])
        for call in step["calls"]
    ]
    if not calls and "final_answer" in offered:
        text, calls = "", [(f"call_final_{place}", "final_answer", {"answer": text})]
    return text, calls, f"{name}-step{place}-{uuid.uuid4().hex[:12]}"


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def chat_completion(request, text, calls, reply_id):
    """The whole reply, and its stream."""
    head = {"id": f"chatcmpl_{reply_id}", "created": 1767225600, "model": request["model"]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text or None}
    deltas = [{"role": "assistant", "content": "" if text else None}, *({"content": piece} for piece in halves(text))]
    for index, (call_id, name, arguments) in enumerate(calls):
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        message.setdefault("tool_calls", []).append(call)
        deltas.append({"tool_calls": [{**call, "index": index, "function": {"name": name, "arguments": ""}}]})
        for piece in halves(json.dumps(arguments)):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunk = {**head, "object": "chat.completion.chunk"}
    stream = [{**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    stream.append({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, stream


def response(request, text, calls, reply_id):
    output, stream = [], []

    def add(item, empty, *events):
        place = {"output_index": len(output)}
        stream.append({"type": "response.output_item.added", "item": {**item, **empty}, **place})
        stream.extend({**event, "item_id": item["id"], **place} for event in events)
        stream.append({"type": "response.output_item.done", "item": item, **place})
        output.append(item)

    if text:
        part, first = {"type": "output_text", "text": text, "annotations": []}, {"content_index": 0, "logprobs": []}
        add(
            {"type": "message", "id": f"msg_{reply_id}", "role": "assistant", "status": "completed", "content": [part]},
            {"content": [], "status": "in_progress"},
            {"type": "response.content_part.added", "part": {**part, "text": ""}, **first},
            *({"type": "response.output_text.delta", "delta": piece, **first} for piece in halves(text)),
            {"type": "response.output_text.done", "text": text, **first},
            {"type": "response.content_part.done", "part": part, **first},
        )
    for call_id, name, arguments in calls:
        call = {"call_id": call_id, "name": name, "arguments": json.dumps(arguments), "status": "completed"}
        add(
            {"type": "function_call", "id": f"fc_{call_id}", **call},
            {"arguments": "", "status": "in_progress"},
            *({"type": "response.function_call_arguments.delta", "delta": p} for p in halves(call["arguments"])),
            {"type": "response.function_call_arguments.done", "name": name, "arguments": call["arguments"]},
        )
    whole = {
        "id": f"resp_{reply_id}",
        "object": "response",
        "created_at": 1767225600,
        "model": request["model"],
        "instructions": request.get("instructions"),
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    opened = {"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}}
    events = [opened, *stream, {"type": "response.completed", "response": whole}]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def anthropic_message(request, text, calls, reply_id):
    blocks = [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": call_id, "name": name, "input": given} for call_id, name, given in calls]
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{reply_id}", "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    stream = [{"type": "message_start", "message": {**head, "content": [], "stop_reason": None}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(text)]
        else:
            pieces = halves(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        stream.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        stream += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        stream.append({"type": "content_block_stop", "index": index})
    stream += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return {**head, "content": blocks, **ending}, stream


APIS = {"completions": chat_completion, "responses": response, "messages": anthropic_message}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        try:
            api = APIS[self.path.partition("?")[0].rpartition("/")[2]]
            whole, stream = api({"model": "scripted", **request}, *next_reply(self.server.scenarios, request))
        except (KeyError, StopIteration):
            self.answer(400, "application/json", '{"error": {"message": "no scenario or API fits this request"}}')
            return
        if not request.get("stream"):
            self.answer(200, "application/json", json.dumps(whole))
        elif api is chat_completion:
            lines = [*map(json.dumps, stream), "[DONE]"]
            self.answer(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))
        else:
            events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
            self.answer(200, "text/event-stream", "".join(events))

    def answer(self, status, content_type, text):
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class ScriptedModel(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, scenarios=SCENARIOS):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scenarios = scenarios
        self.requests = []
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.base_url = f"{self.origin}/v1"


@contextmanager
def scripted_model(scenarios=SCENARIOS):
    """`scenarios` maps names to scripts of the same shape as those in scenarios.json."""
    with ScriptedModel(scenarios) as model:
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


if __name__ == "__main__":
    with ScriptedModel() as server:
        print(server.base_url, flush=True)
        server.serve_forever()
