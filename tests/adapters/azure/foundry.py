"""A scripted Foundry project on loopback, with the routes and shapes that azure-ai-projects and openai use.

It speaks TLS, since the client sends no token over plain HTTP.
"""

import datetime
import ipaddress
import itertools
import json
import secrets
import ssl
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from azure.core.credentials import AccessToken
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

TOKEN = "not-a-real-token"
PROJECT = "/api/projects/news"
MARKER = "【3:0†source】"


class FakeCredential:
    async def get_token(self, *scopes, **options):
        assert scopes == ("https://ai.azure.com/.default",)
        return AccessToken(TOKEN, int(time.time()) + 3600)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exception):
        pass


def says(text, cites=None):
    notes = []
    if cites:
        start = text.index(MARKER)
        notes = [
            {
                "type": "url_citation",
                "url": cites,
                "title": "Grid news",
                "start_index": start,
                "end_index": start + len(MARKER),
            }
        ]
    content = [{"type": "output_text", "text": text, "annotations": notes}]
    return {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed", "content": content}


def calls(name, /, **arguments):
    return {
        "type": "function_call",
        "id": _id("fc"),
        "call_id": _id("call"),
        "name": name,
        "arguments": json.dumps(arguments),
        "status": "completed",
    }


def searches(query, status="completed"):
    shared = {"call_id": _id("call"), "status": status}
    return [
        {"type": "bing_grounding_call", "id": _id("bg"), "arguments": json.dumps({"query": query}), **shared},
        {"type": "bing_grounding_call_output", "id": _id("bgo"), "output": "", **shared},
    ]


def _id(prefix):
    return f"{prefix}_{secrets.token_hex(6)}"


def _error(status, message):
    return status, {"error": {"code": f"status_{status}", "message": message}}


class Foundry(ThreadingHTTPServer):
    """Each request for a response takes the next of `script`: its output items, its fields, or an HTTP status."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.certificate = _self_signed(folder / "foundry.pem")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.endpoint = f"https://127.0.0.1:{self.server_port}{PROJECT}"
        self.agents = {}
        self.script = deque()
        self.requests = []
        self._responses = {}
        self._numbers = itertools.count(1)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def will(self, *steps):
        self.script.extend(steps)

    def shown(self, request):
        """The input items of the whole chain that a request continues."""
        earlier = self._responses.get(request.get("previous_response_id"))
        return [*(self.shown(earlier[0]) if earlier else []), *request["input"]]

    def route(self, method, url, body):
        match method, url.path.removeprefix(PROJECT).split("/")[1:], url.query:
            case "GET", ["agents", name], "api-version=v1" if name in self.agents:
                return 200, {"object": "agent", "id": name, "name": name, "versions": {"latest": self.agents[name][-1]}}
            case "POST", ["agents", name, "versions"], "api-version=v1":
                versions = self.agents.setdefault(name, [])
                number = str(len(versions) + 1)
                facts = {"id": f"{name}:{number}", "name": name, "version": number, "created_at": 1, "metadata": {}}
                versions.append({"object": "agent.version", **facts, **body})
                return 200, versions[-1]
            case "POST", ["openai", "v1", "responses"], _:
                return self._respond(body)
        return _error(404, "Not found.")

    def _respond(self, request):
        self.requests.append(request)
        reference = request["agent_reference"]
        definition = self.agents[reference["name"]][int(reference["version"]) - 1]["definition"]
        previous = request.get("previous_response_id")
        earlier = self._responses[previous][1]["output"] if previous else []
        asked = sorted(item["call_id"] for item in earlier if item["type"] == "function_call")
        if asked != sorted(item["call_id"] for item in request["input"] if item["type"] == "function_call_output"):
            return _error(400, "No tool output found for function call.")
        step = self.script.popleft()
        if isinstance(step, int):
            return _error(step, "As scripted.")
        response = {
            "id": f"resp_{next(self._numbers)}",
            "object": "response",
            "created_at": 1,
            "model": definition["model"],
            "status": "completed",
            "usage": {"input_tokens": 10, "output_tokens": 3, "total_tokens": 13},
            **(step if isinstance(step, dict) else {"output": step}),
        }
        self._responses[response["id"]] = request, response
        return 200, response


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, answer = self.server.route(self.command, urlsplit(self.path), body)
        else:
            status, answer = _error(401, "No token.")
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def _self_signed(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "scripted foundry")])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return str(path)
