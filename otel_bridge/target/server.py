"""A Target around one Python function."""

import asyncio
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from socket import socket
from typing import Any

from otel_bridge.api.routes import make_app, read_routes
from otel_bridge.processors.inprocess.collector import checked_count
from otel_bridge.processors.inprocess.own_secrets import keep_secret, own_tokens
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.redaction import RedactionSettings, Redactor
from otel_bridge.store import Store
from otel_bridge.store.owners import ownership
from otel_bridge.target import server_options
from otel_bridge.target.admission import Health, Target
from otel_bridge.target.agents.function import FunctionAgent, Invoke
from otel_bridge.target.lifecycle import Lifecycle
from otel_bridge.target.protocol.invocation import DEFAULT_CONNECTOR, MAX_REQUEST_BYTES
from otel_bridge.tokens import default_data_dir
from otel_bridge.web.listening import HttpListener, listen, new_event_loop


class TargetServer:
    """Made by `create_target_server`. It serves once. As a context manager, it is closed when the block ends."""

    def __init__(self, target: Target, http: HttpListener, listener: socket, resources: ExitStack) -> None:
        self.server_address: tuple[str, int] = listener.getsockname()[:2]
        self.server_port = self.server_address[1]
        self._target, self._http, self._listener, self._resources = target, http, listener, resources
        self._lock = threading.Lock()
        self._serving: Future[None] | None = None

    def __enter__(self) -> "TargetServer":
        return self

    def __exit__(self, *error: object) -> None:
        self.server_close()

    def serve_forever(self) -> None:
        """Blocks until `shutdown`, on any thread. On Ctrl-C it shuts down, then raises KeyboardInterrupt."""
        with self._lock:
            if self._http.should_exit:
                return
            if self._serving is None:
                self._serving = Future()
                threading.Thread(target=self._serve, args=[self._serving], name="otel-bridge", daemon=True).start()
        try:
            self._serving.result()
        finally:
            self.shutdown()

    def shutdown(self) -> None:
        """Takes no more requests, gives running agents 20 seconds, and returns once every run is sealed."""
        with self._lock:
            self._http.should_exit = True
        if self._serving:
            self._serving.exception()

    def server_close(self) -> None:
        """Shuts down if need be, and frees the port and the store. Safe to repeat."""
        self.shutdown()
        with self._lock:
            self._resources.close()

    def _serve(self, serving: "Future[None]") -> None:
        loop = new_event_loop()
        try:
            loop.run_until_complete(self._serve_and_drain())
            serving.set_result(None)
        except BaseException as error:
            serving.set_exception(error)
        finally:
            loop.close()

    async def _serve_and_drain(self) -> None:
        try:
            await self._http.serve([self._listener])
        finally:
            await self._target.stop()
            await asyncio.get_running_loop().shutdown_default_executor()


def create_target_server(
    *,
    target_id: str,
    auth: str,
    invoke: Invoke,
    host: str = "127.0.0.1",
    port: int = 8091,
    connector_id: str = DEFAULT_CONNECTOR,
    evidence: bool | Mapping[str, Any] = True,
    max_concurrent_runs: int = 1,
    max_request_bytes: int = MAX_REQUEST_BYTES,
    max_claimed_runs: int | None = None,
    health: Health = None,
    timeout_seconds: float | None = None,
    persist: bool = True,
    data_dir: str | os.PathLike[str] | None = None,
    redaction: RedactionSettings | None = None,
    cert_file: str | os.PathLike[str] | None = None,
    key_file: str | os.PathLike[str] | None = None,
) -> TargetServer:
    """An unstarted server, with its port open. Raises ValueError for a bad argument, and OSError for the port.

    `invoke(context)` may be async, and returns `{"final_response": text}`, perhaps with `usage` and `metadata`.
    Used ids and evidence are kept in `data_dir`: by default, `targets/<target_id>` in the user's data directory.
    `max_claimed_runs` is how many used ids must be remembered at the least. All of them are.
    """
    server_options.check_target_id(target_id, names_a_folder=persist and data_dir is None)
    checked_count("max_concurrent_runs", max_concurrent_runs)
    checked_count("max_request_bytes", max_request_bytes)
    if max_claimed_runs is not None:
        checked_count("max_claimed_runs", max_claimed_runs)
    token, evidence_options = (
        server_options.checked_token(auth),
        server_options.evidence_options(evidence, persist=persist),
    )
    if not callable(invoke):
        raise ValueError("invoke must be a function that takes an InvocationContext")
    if not (health is None or callable(health) or isinstance(health, Mapping)):
        raise ValueError("health must be a mapping, or a function that returns one")
    if timeout_seconds is not None and not timeout_seconds > 0:
        raise ValueError("timeout_seconds must be above 0, or None for no limit")
    if data_dir is not None and not persist:
        raise ValueError("give data_dir or persist=False, not both")
    if key_file and not cert_file:
        raise ValueError("key_file needs cert_file")
    folder = Path(data_dir or default_data_dir() / "targets" / target_id).expanduser() if persist else None
    keep_secret(token)

    with ExitStack() as resources:
        listener = resources.enter_context(listen(host, port))
        store = resources.enter_context(Store(folder))
        owner = resources.enter_context(ownership(store, folder))
        redactor = Redactor(redaction, key=store.key, known_values=own_tokens())
        agent = FunctionAgent(invoke, evidence_options.collector if evidence_options else None)
        resources.callback(agent.close)
        lifecycle = Lifecycle(
            agent=agent,
            store=store,
            redactor=redactor,
            owner=owner,
            timeout_seconds=timeout_seconds,
            has_evidence=evidence_options is not None,
            max_runs=evidence_options.max_runs if evidence_options else None,
            copies=evidence_options.store if evidence_options else None,
        )
        target = Target(
            target_id=target_id,
            token=token,
            lifecycle=lifecycle,
            connector_id=connector_id,
            max_concurrent_runs=max_concurrent_runs,
            max_request_bytes=max_request_bytes,
            health=_redacted(health, redactor),
        )
        app = make_app([*target.routes(), *(read_routes(store, token) if evidence_options else ())], token)
        http = HttpListener(app, Path(cert_file) if cert_file else None, Path(key_file) if key_file else None)
        return TargetServer(target, http, listener, resources.pop_all())


def _redacted(health: Health, redactor: Redactor) -> Health:
    """Anyone may read /healthz."""

    def details() -> Mapping[str, object]:
        safe: Mapping[str, object] = redactor.value(json_value(health() if callable(health) else health), set())
        return safe

    return details if health else None
