"""What every HTTP listener shares: sockets, tokens, and the form of answers."""

import asyncio
import contextlib
import hmac
import ipaddress
import os
import socket
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
import uvicorn
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp

T = TypeVar("T")

SAFE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
DRAIN_SECONDS = 20


class ListenError(OSError):
    """An address can't be listened on. The message is one line that says why."""


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Bytes are taken to be JSON already."""
    body = content if isinstance(content, bytes) else msgspec.json.encode(content)
    return Response(body, status, SAFE_HEADERS | (headers or {}), "application/json")


def error_response(status: int, code: str, message: str) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    return json_response({"error": {"code": code, "message": message}}, status, headers)


def is_bearer(authorization: str | None, token: str) -> bool:
    """Whether an Authorization header holds the token. Takes constant time."""
    scheme, _, given = (authorization or "").partition(" ")
    return hmac.compare_digest(given.strip().encode(errors="replace"), token.encode()) and scheme.lower() == "bearer"


def has_token(request: HTTPConnection, token: str) -> bool:
    return is_bearer(request.headers.get("authorization"), token)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise ListenError(f"can't listen on {address_of(host, port)}: {reason.lower()}") from None


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    """Runs blocking work, such as reading the store, off the event loop."""
    return await asyncio.get_running_loop().run_in_executor(None, function, *arguments)


class HttpServer(uvicorn.Server):
    """Run it with `await server.serve([socket])`, and stop it with `should_exit`. Signals are left to the caller."""

    def __init__(self, app: ASGIApp, cert_file: Path | None = None, key_file: Path | None = None) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            # A request's path and query may hold a secret.
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than exporters wait between batches, so that they never send on a connection as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            ssl_certfile=cert_file,
            ssl_keyfile=key_file,
        )
        config.load()
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
