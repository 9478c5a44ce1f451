"""Writes one model call or tool call in each main dialect.

A history is a list of ("user", text), ("assistant", text or None, calls) and ("tool", call), where a call is
(id, name, arguments, output).
"""

import json

from tests.support import telemetry


def _parts(entry):
    if entry[0] == "user":
        return telemetry.user(entry[1])
    if entry[0] == "tool":
        return telemetry.result(entry[1][0], entry[1][3])
    calls = [telemetry.call(call_id, name, **arguments) for call_id, name, arguments, _ in entry[2]]
    return telemetry.assistant(*filter(None, [entry[1]]), *calls)


def _openai(entry):
    if entry[0] == "tool":
        return {"role": "tool", "tool_call_id": entry[1][0], "content": entry[1][3]}
    message = {"role": entry[0], "content": entry[1]}
    if entry[0] == "assistant" and entry[2]:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for call_id, name, arguments, _ in entry[2]
        ]
    return message


def _flattened(prefix, messages, call_keys):
    attributes = {}
    for index, message in enumerate(messages):
        at = prefix.format(index)
        attributes |= {at + key: message.get(key) for key in ("role", "content", "tool_call_id")}
        for number, call in enumerate(message.get("tool_calls", [])):
            values = call["id"], call["function"]["name"], call["function"]["arguments"]
            attributes |= {
                f"{at}tool_calls.{number}.{key}": value for key, value in zip(call_keys, values, strict=True)
            }
    return attributes


class Current:
    def model(self, trace, at, system, history, reply, parent):
        return trace.chat(at, list(map(_parts, history)), _parts(reply), system=system, parent=parent)

    def tool(self, trace, start, end, call, parent):
        return trace.tool(start, call[1], call[0], call[2], call[3], end=end, parent=parent)

    def agent(self, trace, start, end, name, parent):
        return trace.agent(start, end, name, parent=parent)


class Events(Current):
    def model(self, trace, at, system, history, reply, parent):
        span = trace.chat(at, parent=parent)
        for number, message in enumerate(map(_openai, [("system", system), *history])):
            body = {"id" if key == "tool_call_id" else key: value for key, value in message.items()}
            trace.log(span, f"gen_ai.{body.pop('role')}.message", body, observed=at + (number + 1) * 1.01e-4)
        trace.log(span, "gen_ai.choice", {"index": 0, "message": _openai(reply)}, observed=at + 0.4001)
        return span


class OpenInference:
    KEYS = ("tool_call.id", "tool_call.function.name", "tool_call.function.arguments")

    def model(self, trace, at, system, history, reply, parent):
        attributes = {"openinference.span.kind": "LLM"}
        attributes |= _flattened(
            "llm.input_messages.{}.message.", map(_openai, [("system", system), *history]), self.KEYS
        )
        attributes |= _flattened("llm.output_messages.{}.message.", [_openai(reply)], self.KEYS)
        return trace.span("ChatCompletion", at, at + 0.5, attributes, parent=parent)

    def tool(self, trace, start, end, call, parent):
        values = {"tool.name": call[1], "input.value": json.dumps(call[2]), "output.value": call[3]}
        return trace.span(call[1], start, end, {"openinference.span.kind": "TOOL", **values}, parent=parent)

    def agent(self, trace, start, end, name, parent):
        return trace.span(name, start, end, {"openinference.span.kind": "AGENT", "agent.name": name}, parent=parent)


class Indexed(Current):
    KEYS = ("id", "name", "arguments")

    def model(self, trace, at, system, history, reply, parent):
        attributes = {"llm.request.type": "chat", "gen_ai.system": "openai"}
        attributes |= _flattened("gen_ai.prompt.{}.", map(_openai, [("system", system), *history]), self.KEYS)
        attributes |= _flattened("gen_ai.completion.{}.", [_openai(reply)], self.KEYS)
        return trace.span("openai.chat", at, at + 0.5, attributes, parent=parent)

    def tool(self, trace, start, end, call, parent):
        values = {"name": call[1], "input": json.dumps({"args": [], "kwargs": call[2]}), "output": json.dumps(call[3])}
        attributes = {"traceloop.span.kind": "tool"} | {
            f"traceloop.entity.{key}": value for key, value in values.items()
        }
        return trace.span(f"{call[1]}.tool", start, end, attributes, parent=parent)


class Langfuse(Current):
    def _observation(self, trace, name, start, end, kind, given, returned, parent):
        values = {"type": kind, "input": json.dumps(given), "output": returned}
        return trace.span(
            name, start, end, {f"langfuse.observation.{key}": value for key, value in values.items()}, parent=parent
        )

    def model(self, trace, at, system, history, reply, parent):
        given = {"messages": list(map(_openai, [("system", system), *history]))}
        return self._observation(
            trace, "generation", at, at + 0.5, "generation", given, json.dumps(_openai(reply)), parent
        )

    def tool(self, trace, start, end, call, parent):
        return self._observation(trace, call[1], start, end, "tool", {"args": [], "kwargs": call[2]}, call[3], parent)


RENDERINGS = {kind.__name__: kind() for kind in (Current, Events, OpenInference, Indexed, Langfuse)}
