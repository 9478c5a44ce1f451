"""The Target's own routes: who may start a run, how many run at once, and that an id runs only once."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from otel_bridge.api.routes import guarded
from otel_bridge.display.visible_text import pieces
from otel_bridge.errors import StoreError
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.target.lifecycle import Lifecycle, RunFailedError, StartedRun, log
from otel_bridge.target.protocol.invocation import (
    DEFAULT_CONNECTOR,
    INVOCATION_PATH,
    MAX_REQUEST_BYTES,
    PROTOCOL,
    Answer,
    Invocation,
    RequestError,
    parse_invocation,
)
from otel_bridge.web.blocking import in_thread
from otel_bridge.web.bounded_body import read_within
from otel_bridge.web.replies import error_response, json_response

Health = Mapping[str, object] | Callable[[], Mapping[str, object]] | None


@dataclass(kw_only=True, repr=False, eq=False)
class Target:
    """Belongs to one event loop. The routes that read evidence are `api.routes.read_routes`."""

    target_id: str
    token: str
    lifecycle: Lifecycle
    connector_id: str = DEFAULT_CONNECTOR
    max_concurrent_runs: int = 1
    max_request_bytes: int = MAX_REQUEST_BYTES
    # More for /healthz to say. A function is called off the event loop.
    health: Health = None
    _active: set[str] = field(default_factory=set, init=False)
    _tasks: set["asyncio.Task[Answer]"] = field(default_factory=set, init=False)

    @property
    def level(self) -> str:
        return "L2" if self.lifecycle.has_evidence else "L1"

    def routes(self) -> list[BaseRoute]:
        invoke = guarded(INVOCATION_PATH, self._invoke, self.token)
        return [Route("/healthz", self._health), Route(invoke.path, invoke.endpoint, methods=["POST"])]

    async def stop(self) -> None:
        """Cancels the runs that are left once the server has drained, and waits until they are sealed."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.lifecycle.stop()

    async def _health(self, request: Request) -> Response:
        try:
            details = json_value(dict((await in_thread(self.health) if callable(self.health) else self.health) or {}))
        except Exception as error:
            log.error("the health function raised %s", type(error).__name__)
            return error_response(500, "internal_error", "The health check failed.")
        own = {
            "status": "ok",
            "target_id": self.target_id,
            "connector_id": self.connector_id,
            "invocation_protocol": PROTOCOL,
            "invocation_path": INVOCATION_PATH,
            "evidence": self.level,
            "active_runs": len(self._running()),
            "max_concurrent_runs": self.max_concurrent_runs,
        }
        return json_response(details | own)

    async def _invoke(self, request: Request) -> Response:
        try:
            invocation = parse_invocation(await self._body(request), request.headers)
            # The run outlives its request: a caller that hangs up must not leave it unsealed.
            task = asyncio.create_task(self._run(invocation))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return json_response(self._response(invocation, await asyncio.shield(task)))
        except RequestError as error:
            return error_response(error.status, error.code, str(error))
        except RunFailedError:
            return error_response(502, "target_execution_failed", "The agent failed. See the Target's log.")
        except StoreError as error:
            log.error("could not keep a run: %s", error)
            return error_response(500, "internal_error", "The Target could not keep the run.")

    async def _body(self, request: Request) -> bytes:
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise RequestError(415, "unsupported_media_type", "The Content-Type must be application/json.")
        too_large = RequestError(413, "request_too_large", f"The body is over {self.max_request_bytes:,} bytes.")
        if int(request.headers.get("content-length", 0)) > self.max_request_bytes:
            raise too_large
        try:
            body = await read_within(request.stream(), self.max_request_bytes)
        except ClientDisconnect:
            raise RequestError(400, "invalid_json", "The body was cut short.") from None
        if body is None:
            raise too_large
        return body

    async def _run(self, invocation: Invocation) -> Answer:
        run_id = invocation.run_id
        reused = RequestError(409, "run_id_reused", "This run_id was used before. Send a new one.")
        # A used id is refused as used even while the Target is busy, and never takes a place.
        if await in_thread(self.lifecycle.store.version, run_id) or run_id in self._running():
            raise reused
        if len(self._running()) >= self.max_concurrent_runs:
            raise RequestError(503, "target_busy", "The Target is busy. Try again; the run_id is still free.")
        self._active.add(run_id)
        try:
            if not (started := await in_thread(self._reserve, invocation)):
                raise reused
            return await self.lifecycle.conduct(started)
        except RunFailedError as failure:
            # Indented and spelled out, so that an agent's text can't pass for a line of the log.
            printable = "".join(text for _, text in pieces(str(failure)))
            log.error("%s failed:\n  %s", run_id, "\n  ".join(printable.splitlines()))
            raise
        finally:
            self._active.discard(run_id)

    def _running(self) -> set[str]:
        """An agent that could not be stopped keeps its place."""
        return self._active.union(self.lifecycle.agent.unstopped)

    def _reserve(self, invocation: Invocation) -> StartedRun | None:
        run = RunContext(
            invocation.run_id, invocation.case_id, invocation.traceparent, invocation.session_id, invocation.metadata
        )
        return self.lifecycle.reserve(run, invocation.text, labels=invocation.labels)

    def _response(self, invocation: Invocation, answer: Answer) -> dict[str, Json]:
        own = {"target_id": self.target_id, "connector_id": self.connector_id, "evidence_level": self.level}
        response: dict[str, Json] = {
            "schema_version": PROTOCOL,
            "run_id": invocation.run_id,
            "case_id": invocation.case_id,
            "task_id": invocation.task_id,
            "status": "completed",
            "final_response": answer.final_response,
            "metadata": {**answer.metadata, **own},
        }
        if self.lifecycle.has_evidence:
            response["evidence_ref"] = f"/v1/evidence/{invocation.run_id}"
        if answer.usage is not None:
            response["usage"] = answer.usage
        return response
