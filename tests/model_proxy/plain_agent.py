"""An agent on a provider's own client, with no telemetry: `plain_agent.py chat|responses|messages [stream]`.

It plays the scenario `rent`, and prints its last reply.
"""

import json
import sys
from pathlib import Path

SCENARIO = json.loads((Path(__file__).parents[1] / "corpus" / "scenarios.json").read_text(encoding="utf-8"))["rent"]
SYSTEM, TOOLS, (TURN,) = SCENARIO["system"]["text"], SCENARIO["tools"], SCENARIO["turns"]
RESULTS = {call["id"]: call["result"] for step in TURN["steps"] for call in step["calls"]}
USER = {"role": "user", "content": TURN["user"]["text"]}


def chat(is_streamed):
    from openai import OpenAI

    completions, history = OpenAI().chat.completions, [{"role": "system", "content": SYSTEM}, USER]
    request = {"model": "m", "messages": history, "tools": [{"type": "function", "function": tool} for tool in TOOLS]}
    while True:
        if is_streamed:
            with completions.stream(**request) as stream:
                reply = stream.get_final_completion().choices[0].message
        else:
            reply = completions.create(**request).choices[0].message
        if not reply.tool_calls:
            return reply.content
        history.append(reply.model_dump(exclude_none=True))
        history += [{"role": "tool", "tool_call_id": call.id, "content": RESULTS[call.id]} for call in reply.tool_calls]


def responses(is_streamed):
    from openai import OpenAI

    client, new = OpenAI(), {"input": [USER]}
    request = {"model": "m", "instructions": SYSTEM, "tools": [{"type": "function", **tool} for tool in TOOLS]}
    while True:
        reply = client.responses.create(**request, **new, stream=is_streamed)
        reply = list(reply)[-1].response if is_streamed else reply
        if not (calls := [item.call_id for item in reply.output if item.type == "function_call"]):
            return reply.output_text
        results = [{"type": "function_call_output", "call_id": call, "output": RESULTS[call]} for call in calls]
        new = {"input": results, "previous_response_id": reply.id}


def messages(is_streamed):
    from anthropic import Anthropic

    client, history = Anthropic(), [USER]
    tools = [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in TOOLS]
    request = {"model": "m", "max_tokens": 100, "system": SYSTEM, "messages": history, "tools": tools}
    while True:
        if is_streamed:
            with client.messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**request)
        if not (calls := [block.id for block in reply.content if block.type == "tool_use"]):
            return reply.content[0].text
        results = [{"type": "tool_result", "tool_use_id": call, "content": RESULTS[call]} for call in calls]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    print({"chat": chat, "responses": responses, "messages": messages}[sys.argv[1]]("stream" in sys.argv))
