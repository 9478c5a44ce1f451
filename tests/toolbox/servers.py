"""Runs mcp_server.py on either transport."""

import json
import subprocess
import sys
from pathlib import Path

import anyio

from otel_bridge.toolbox import HttpServer, StdioServer

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))


class ServerUnderTest:
    def __init__(self, folder, transport="stdio", flags=()):
        folder.mkdir(exist_ok=True)
        self.folder, self.transport, self.port, self.process = folder, transport, 0, None
        self.flags = [*flags, *(["--legacy"] if transport == "legacy-http" else [])]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    def config(self, **options):
        if self.transport == "stdio":
            return StdioServer(self.folder.name, sys.executable, [SCRIPT, str(self.folder)], **options)
        return HttpServer(self.folder.name, self.url, **options)

    def start(self):
        """Start it again on the same port, as a supervisor would. On stdio that is the toolbox's job."""
        if self.transport != "stdio":
            self.stop()
            command = [sys.executable, SCRIPT, self.folder, "--port", str(self.port), *self.flags]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
            self.port = int(self.process.stdout.readline())

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def offer(self, *names, schema=None, **fields):
        tools = [{"name": name, "inputSchema": schema or {"type": "object"}, **fields} for name in names]
        (self.folder / "extra.json").write_text(json.dumps(tools))

    @property
    def calls(self):
        log = self.folder / "calls"
        return log.read_text().split() if log.exists() else []

    async def called(self, name):
        with anyio.fail_after(60):
            while name not in self.calls:
                await anyio.sleep(0.01)
