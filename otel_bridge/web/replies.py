"""The form of every HTTP answer, and the check of a bearer token."""

import hmac

import msgspec
from starlette.requests import HTTPConnection
from starlette.responses import Response

SAFE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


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
