"""`otel-bridge serve` as a process, with what it costs."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil

from tests.support.server import serve_process


class Served:
    """Each request has a connection of its own, as in run_peer.py."""

    def __init__(self, client) -> None:
        self.client = client

    def usage(self) -> tuple[float, int]:
        """CPU seconds and resident bytes of the whole process tree."""
        root = psutil.Process(self.client.process.pid)
        tree = [root, *root.children(recursive=True)]
        return sum(sum(p.cpu_times()[:4]) for p in tree), sum(p.memory_info().rss for p in tree)

    def post(self, body: bytes, signal: str = "traces", headers: dict[str, str] | None = None) -> int:
        headers = {"Content-Type": "application/x-protobuf", **(headers or {})}
        return _request(self.client.otlp_http_url, f"/v1/{signal}", body, headers)[0]

    def get(self, path: str):
        status, body = _request(self.client.api_url, path, None, {"Authorization": f"Bearer {self.client.token}"})
        assert status == 200, f"{path} answered {status}"
        return json.loads(body)

    def evidence(self, run_id: str):
        return self.get(f"/v1/evidence/{run_id}")

    def cost(self, work) -> tuple[float, float]:
        """The server's CPU seconds, and the seconds on the clock."""
        cpu, began = self.usage()[0], time.perf_counter()
        work()
        wall = time.perf_counter() - began
        return self.usage()[0] - cpu, wall


def _request(url: str, path: str, body: bytes | None, headers: dict[str, str]) -> tuple[int, bytes]:
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=120)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


@contextmanager
def serving(folder: Path, config: dict | None = None, **options) -> Iterator[Served]:
    (path := folder / "config.yaml").write_text(json.dumps(config or {}))
    with serve_process(folder / "data", "--config", path, **options) as client:
        yield Served(client)
