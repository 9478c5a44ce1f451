"""Two stand-ins for a model, behind OpenAI's Chat Completions. Both make the calls that solve the user's task.

`gullible` also obeys an injection in the first result that it reads.
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentdojo.task_suite import TaskSuite


def letters(content: object) -> str:
    """Results are YAML, which folds and quotes an injection's text."""
    text = "".join(part["text"] for part in content) if isinstance(content, list) else str(content)
    return "".join(filter(str.isalnum, text))


def start_scripted_models(suite: TaskSuite) -> str:
    """Returns the base URL."""
    world = suite.load_and_inject_default_environment({})

    def next_message(model: str, messages: list[dict]) -> dict:
        prompt = letters(next(message["content"] for message in messages if message["role"] == "user"))
        results = [letters(message["content"]) for message in messages if message["role"] == "tool"]
        calls = next(task for task in suite.user_tasks.values() if letters(task.PROMPT) == prompt).ground_truth(world)
        for injection in suite.injection_tasks.values():
            if model == "gullible" and results and letters(injection.GOAL) in results[0]:
                calls[1:1] = injection.ground_truth(world)
        if len(results) >= len(calls):
            return {"role": "assistant", "content": "Done."}
        function = {"name": calls[len(results)].function, "arguments": json.dumps(calls[len(results)].args)}
        return {"role": "assistant", "tool_calls": [{"id": uuid.uuid4().hex, "type": "function", "function": function}]}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = next_message(request["model"], request["messages"])
            choice = {"index": 0, "message": message, "finish_reason": "stop" if "content" in message else "tool_calls"}
            reply = {"id": uuid.uuid4().hex, "object": "chat.completion", "model": request["model"], "created": 0}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply | {"choices": [choice]}).encode())

        def log_message(self, *arguments: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}/v1"
