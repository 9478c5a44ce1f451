"""Runs one turn of Codex in an app-server of its own, speaking JSON-RPC on its standard streams."""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO

from otel_bridge.adapters.codex.notifications import observe_codex_notification
from otel_bridge.adapters.recording import or_scratch
from otel_bridge.config.codex_section import CodexSettings
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.jsontext import Json, dump, load
from otel_bridge.processors.model.python_values import text_form
from otel_bridge.processors.model.steps import Loss
from otel_bridge.processors.reading.payloads import Object, object_of, text_of

_MAX_LINE_BYTES = 256 << 20
_MAX_STDERR_BYTES = 1 << 20
_EXIT_SECONDS = 5
# Nobody is there to approve anything.
_DECLINED: Mapping[str, Object] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}, "scope": "turn"},
    "mcpServer/elicitation/request": {"action": "decline", "content": None},
}


class CodexError(Exception):
    """Codex could not start, or its turn failed. Codex's own words are in the evidence, redacted, and not here."""


async def run_codex(
    settings: CodexSettings, text: str, observe: EvidenceCollector | None, environment: Mapping[str, str]
) -> str:
    """Returns Codex's final answer, or raises CodexError. `environment` is all that Codex gets. Cancelling ends it."""
    observe = or_scratch(observe)
    async with _folders(settings) as (workspace, temporary):
        environment = {**environment, "TMPDIR": str(temporary)}
        environment |= {"CODEX_HOME": str(settings.home)} if settings.home else {}
        with tempfile.TemporaryFile() as stderr:
            async with _app_server(settings, workspace, environment, stderr) as process:
                with suppress(EOFError, ConnectionError):
                    return await _Session(process, observe).run(settings, workspace, text_form(text))
            stderr.seek(0)
            if words := text_form(stderr.read(_MAX_STDERR_BYTES)).strip():
                observe.error(words)
            raise CodexError(f"Codex exited with status {process.returncode} before its turn ended")


@asynccontextmanager
async def _folders(settings: CodexSettings) -> AsyncIterator[tuple[Path, Path]]:
    """The run's workspace, and a temporary folder of its own."""
    scratch = tempfile.TemporaryDirectory(prefix="otel-bridge-codex-", ignore_cleanup_errors=True)
    try:
        workspace, temporary = (Path(scratch.name, name).resolve() for name in ("workspace", "tmp"))
        temporary.mkdir()
        if not settings.workspace:
            workspace.mkdir()
        elif settings.in_place:
            workspace = settings.workspace
        else:
            await asyncio.to_thread(shutil.copytree, settings.workspace, workspace, symlinks=True)
        yield workspace, temporary
    finally:
        await asyncio.to_thread(scratch.cleanup)


@asynccontextmanager
async def _app_server(
    settings: CodexSettings, folder: Path, environment: Mapping[str, str], stderr: IO[bytes]
) -> AsyncIterator[asyncio.subprocess.Process]:
    name, *arguments = settings.command
    if not (program := shutil.which(name, path=environment.get("PATH"))):
        raise CodexError(f"{name} was not found. Install it with: npm install --global @openai/codex")
    process = await asyncio.create_subprocess_exec(
        *(os.path.abspath(program), *arguments, "app-server"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=stderr,
        cwd=folder,
        env=environment,
        limit=_MAX_LINE_BYTES,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        try:
            # At the end of its input Codex stops its own commands, which are in other process groups.
            assert process.stdin
            process.stdin.close()
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(process.communicate(), _EXIT_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


class _Session:
    def __init__(self, process: asyncio.subprocess.Process, observe: EvidenceCollector) -> None:
        assert process.stdin and process.stdout
        self._stdin, self._stdout, self._observe = process.stdin, process.stdout, observe
        self._thread_id: str | None = None
        self._status = ""

    async def run(self, settings: CodexSettings, folder: Path, text: str) -> str:
        client = {"name": "otel-bridge", "version": version("otel-bridge")}
        await self._request("initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}})
        await self._send({"method": "initialized"})
        thread = {
            "cwd": str(folder),
            "sandbox": settings.sandbox,
            "approvalPolicy": "never",
            "model": settings.model,
            "developerInstructions": settings.instructions,
            # Codex would let commands write anywhere in /tmp, where other runs have their workspaces.
            "config": {"sandbox_workspace_write.exclude_slash_tmp": True} | settings.config,
            # A saved thread would hold the run's secrets unredacted.
            "ephemeral": True,
            "experimentalRawEvents": True,
        }
        self._thread_id = (await self._request("thread/start", thread))["thread"]["id"]
        await self._request("turn/start", {"threadId": self._thread_id, "input": [{"type": "text", "text": text}]})
        while not self._status:
            await self._receive()
        if self._status != "completed":
            raise CodexError(f"Codex's turn ended as {self._status}")
        return self._observe.final_response

    async def _request(self, method: str, params: Object) -> Json:
        await self._send({"id": method, "method": method, "params": params})
        while "method" in (message := await self._receive()) or message.get("id") != method:
            pass
        if "error" in message:
            self._observe.error(text_of(object_of(message["error"]).get("message")))
            raise CodexError(f"Codex refused {method}")
        return message["result"]

    async def _send(self, message: Object) -> None:
        self._stdin.write(dump(message).encode() + b"\n")
        await self._stdin.drain()

    async def _receive(self) -> Object:
        """Reads one message, records it, and answers it if it is a request."""
        try:
            if not (line := await self._stdout.readline()):
                raise EOFError
            message = object_of(load(text_form(line)))
        except ValueError:
            self._observe.note(Loss.REFUSED, "a line from Codex was too long, or not JSON")
            return {}
        observe_codex_notification(message, self._observe)
        method, params = message.get("method"), object_of(message.get("params"))
        if method and "id" in message:
            refusal = {"error": {"code": -32601, "message": "otel-bridge can't answer this"}}
            await self._send(
                {"id": message["id"], **({"result": _DECLINED[method]} if method in _DECLINED else refusal)}
            )
        elif method == "turn/completed" and params.get("threadId") == self._thread_id:
            self._status = params["turn"]["status"]
        return message
