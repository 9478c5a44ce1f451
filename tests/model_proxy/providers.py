"""A provider that a test scripts byte by byte, and a bridge that records calls to it."""

import json
import secrets
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.server import running_bridge, wait_for

KEY = secrets.token_hex(12)
HEADERS = {"Authorization": f"Bearer {KEY}", "X-AIBeat-Run-ID": "run-1"}
QUESTION = {"model": "m", "messages": [{"role": "user", "content": "tea?"}]}


def completion(text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return json.dumps({"id": secrets.token_hex(4), "choices": [choice]}).encode()


def delta(text, finish_reason=None):
    chunk = {"choices": [{"delta": {"content": text}, "finish_reason": finish_reason}]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


class Call(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append(self)
        self.close_connection = True
        with suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_POST

    def begin(self, status=200, headers=(("Transfer-Encoding", "chunked"),)):
        self.send_response_only(status)
        for name, value in [*headers, ("Connection", "close")]:
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, piece):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def reply(self, body, status=200, headers=()):
        self.begin(status, [("Content-Length", len(body)), *headers])
        self.wfile.write(body)


@contextmanager
def provider(answer, tls=None):
    """`answer(call)` writes the reply."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Call) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answer, server.calls = answer, []
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def recording(data_dir, upstream_url, settings=None, **receiver):
    """The client's `model_url` stands for `upstream_url`."""
    receiver = {"endpoint": "127.0.0.1:0", "upstreams": {"llm": upstream_url}, **receiver}
    with running_bridge(data_dir, {"receivers.model": receiver, **(settings or {})}) as client:
        client.model_url = client.bridge.addresses.model_urls["llm"]
        yield client


def ask(client, body=QUESTION, path="/chat/completions", headers=HEADERS):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return client.http.post(client.model_url + path, content=content, headers=headers)


def recorded(client, run_id="run-1", calls=1):
    """The run's document and report, once that many model calls are in it."""
    wait_for(lambda: client.get(f"/v1/runs/{run_id}/report").json().get("inference_spans", -1) >= calls)
    return client.evidence(run_id), client.report(run_id)


def gaps_of(report):
    return " ".join(finding["message"] for finding in report["findings"] if finding["severity"] == "gap")
