"""A bridge that is a Target, and HTTP agents for it to stand in front of."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from otel_bridge.processors.model.evidence import faults_of
from tests.support.evidence import events_of
from tests.support.server import running_bridge

# For the waits that a test expects to run out.
BRIEF = {"deadline": "600ms", "batch_delay": "300ms"}


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def http_server(answer):
    """`answer(request)` gives a body, or (status, body), or those and headers. None drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = SimpleNamespace(method=self.command, path=self.path, headers=headers, body=body)
            server.requests.append(request)
            if (given := answer(request)) is None:
                return
            status, content, *more = given if isinstance(given, tuple) else (200, given)
            content = content if isinstance(content, str | bytes) else json.dumps(content)
            content = content if isinstance(content, bytes) else content.encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **(more[0] if more else {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def do_GET(self):
            self.do_POST()

        def log_message(self, *arguments):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def http_target(data_dir, answer, http=None, **settings):
    """`answer` is as for `http_server`. Its request also has the input, `text`, and a client of the `bridge`."""

    def with_input(request):
        request.text, request.bridge = json.loads(request.body).get("input"), target
        return answer(request)

    with http_server(with_input) as agent:
        http = dict(http or {})
        section = {"http": {"url": agent.url + http.pop("path", ""), **http}, **settings}
        with running_bridge(data_dir, {"target": section}) as target:
            target.agent = agent
            yield target


def invoke(target, run_id="run-1", text="tea", **metadata):
    ids = {"run_id": run_id, "case_id": "case-1"}
    return target.http.post(
        f"{target.api_url}/v1/agent/invocations",
        json={"schema_version": "target-invocation-v1", **ids, "input": {"text": text}, "metadata": metadata},
        headers={"Authorization": f"Bearer {target.token}", "X-AIBeat-Run-ID": run_id, "X-AIBeat-Case-ID": "case-1"},
    )


def sealed(target, run_id="run-1"):
    """The valid document of a sealed run."""
    document = target.evidence(run_id)
    assert faults_of(json.dumps(document)) == []
    assert target.report(run_id)["sealed"]
    return document


def ending(document):
    """What ended the wait."""
    [status] = [data["status"] for data in events_of(document, "lifecycle") if data["name"] == "telemetry_wait"]
    return status
