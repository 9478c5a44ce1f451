"""A real bridge on free loopback ports: on a thread, or as the `otel-bridge serve` process."""

import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from otel_bridge.config import load_config
from otel_bridge.server.bridge import Bridge

ANY_PORT = "127.0.0.1:0"
# To trim its pool, httpx may close a connection that it has just given to another thread.
SHARED_BY_THREADS = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=None)
# Loading the certificates takes longer than most tests.
_TRUSTED = httpx.create_ssl_context(trust_env=False)
COMMAND = [sys.executable, "-m", "otel_bridge"]


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Client:
    def __init__(self, otlp_http_url, otlp_grpc_url, api_url, token):
        self.otlp_http_url, self.otlp_grpc_url, self.api_url, self.token = otlp_http_url, otlp_grpc_url, api_url, token
        self.http = httpx.Client(trust_env=False, timeout=60, limits=SHARED_BY_THREADS, verify=_TRUSTED)

    def export(self, signal_name, body, is_json=False, *, run_id=None, headers=None):
        sent = {"Content-Type": "application/json" if is_json else "application/x-protobuf"}
        sent |= ({"X-AIBeat-Run-ID": run_id} if run_id else {}) | (headers or {})
        return self.http.post(f"{self.otlp_http_url}/v1/{signal_name}", content=body, headers=sent)

    def send(self, exports, run_id=None):
        for export in exports:
            self.export(*export, run_id=run_id).raise_for_status()

    def get(self, path, **query):
        return self.http.get(
            self.api_url + path, params=query or None, headers={"Authorization": f"Bearer {self.token}"}
        )

    def evidence(self, run_id):
        return self.get(f"/v1/evidence/{run_id}").raise_for_status().json()

    def report(self, run_id):
        return self.get(f"/v1/runs/{run_id}/report").raise_for_status().json()


@contextmanager
def running_bridge(data_dir, settings=None):
    """`settings` are by dotted key. The client's `bridge` is the Bridge itself."""
    overrides = {
        "exporters.evidence.data_dir": data_dir,
        "exporters.evidence.api.endpoint": ANY_PORT,
        "receivers.otlp.protocols.grpc.endpoint": ANY_PORT,
        "receivers.otlp.protocols.http.endpoint": ANY_PORT,
    }
    with Bridge(load_config(None, overrides | (settings or {}))).running() as bridge:
        client = Client(
            bridge.addresses.otlp_http_url, bridge.addresses.otlp_grpc_url, bridge.addresses.api_url, bridge.token
        )
        client.bridge = bridge
        with client.http:
            yield client


@contextmanager
def serve_process(data_dir, *arguments, command=COMMAND, **options):
    """The client's `process` is the server, and its `log` the file with the server's output."""
    data_dir.mkdir(parents=True, exist_ok=True)
    log = data_dir.with_name(f"{data_dir.name}.log")
    flags = ["--data-dir", data_dir, "--otlp-http", ANY_PORT, "--otlp-grpc", ANY_PORT, "--api", ANY_PORT]
    with log.open("wb") as output:
        process = subprocess.Popen([*command, "serve", *flags, *arguments], stdout=output, stderr=output, **options)
    try:
        wait_for(lambda: "Give an agent" in log.read_text() or process.poll() is not None, 90)
        assert process.poll() is None, log.read_text()
        urls = dict(re.findall(r"^  (\S+) +(http\S+)$", log.read_text(), re.MULTILINE))
        token = (data_dir / "token").read_text().strip()
        client = Client(urls["OTLP/HTTP"], urls["OTLP/gRPC"], urls.get("API") or urls["Target"], token)
        client.process, client.log = process, log
        with client.http:
            yield client
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)
