"""Calls a Target as an evaluator does. It calls no address but the one that it was given."""

import json
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import httpx

from otel_bridge.processors.model.ids import CASE_HEADER, RUN_HEADER
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.target.protocol.invocation import INVOCATION_PATH, PROTOCOL
from otel_bridge.web import is_loopback
from otel_bridge.web.replies import SAFE_HEADERS

CASE_ID = "case-verify"
_MAX_REPLY_BYTES = 32 << 20
_MAX_SHOWN_CHARS = 80


class BreachError(Exception):
    """The Target did not do what the contract asks. The message is one printable line."""


class UndecidedError(Exception):
    """A check could not be made. The message says why."""


def shown(value: Json) -> str:
    """A value of the Target's, made short and safe for a terminal."""
    text = json.dumps(value)
    return text if len(text) <= _MAX_SHOWN_CHARS else text[:_MAX_SHOWN_CHARS] + "..."


def new_run_id() -> str:
    return f"run-verify-{secrets.token_hex(8)}"


@dataclass(frozen=True, repr=False)
class TargetRequest:
    path: str
    # A header that is None is not sent. The token is sent unless this names Authorization.
    headers: Mapping[str, str | None]
    body: bytes | None = None

    def with_headers(self, headers: Mapping[str, str | None]) -> "TargetRequest":
        return replace(self, headers={**self.headers, **headers})


@dataclass(frozen=True, repr=False)
class TargetReply:
    status: int
    body: bytes

    @property
    def json(self) -> dict[str, Json]:
        """Empty unless the body is a JSON object."""
        value = decoded(self.body.decode(errors="replace"))
        return value if isinstance(value, dict) else {}

    @property
    def error(self) -> dict[str, Json]:
        error = self.json.get("error")
        return error if isinstance(error, dict) else {}

    def expect(self, status: int, *codes: str, of: str = "") -> "TargetReply":
        code = self.error.get("code")
        if self.status != status or (codes and code not in codes):
            wanted = " ".join([str(status), *codes[:1]])
            got = f"{self.status} {shown(code)}" if code else self.status
            raise BreachError(f"{of}{of and ': '}expected {wanted}, got {got}")
        if codes and not isinstance(self.error.get("message"), str):
            raise BreachError(f"{of}{of and ': '}the error has no message")
        return self


class Caller:
    def __init__(self, url: str, token: str, text: str, timeout_seconds: float) -> None:
        """Raises ValueError for a URL that is none."""
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query:
            raise ValueError("write the Target's base URL, such as http://127.0.0.1:8091")
        self.token, self.text = token, text
        # The headers of the contract that an answer lacked, and the status of the first such answer.
        self.lacking: dict[str, int] = {}
        self._client = httpx.Client(
            base_url=base,
            timeout=httpx.Timeout(timeout_seconds, connect=10),
            # A Target may close a connection after it refuses a body.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            trust_env=not is_loopback(base.host),
        )

    def close(self) -> None:
        self._client.close()

    def invocation(self, **changes: Json) -> TargetRequest:
        """A valid request for a new run, but for `changes` to its body. None leaves a key out."""
        body = {"schema_version": PROTOCOL, "run_id": new_run_id(), "case_id": CASE_ID, "input": {"text": self.text}}
        body |= changes
        headers = {
            "content-type": "application/json",
            RUN_HEADER: str(body["run_id"]),
            CASE_HEADER: str(body["case_id"]),
        }
        sent = {key: value for key, value in body.items() if value is not None}
        return TargetRequest(INVOCATION_PATH, headers, json.dumps(sent).encode())

    def get(self, path: str) -> TargetReply:
        return self.send(TargetRequest(path, {}))

    def send(self, request: TargetRequest, pieces: Iterable[bytes] | None = None) -> TargetReply:
        """`pieces` give the request's body bit by bit. Raises BreachError if no answer comes."""
        wanted = {"authorization": f"Bearer {self.token}", **request.headers}
        headers = {name: value for name, value in wanted.items() if value is not None}
        if request.body is not None:
            headers["content-length"] = str(len(request.body))
        method, body = "GET" if request.body is None else "POST", bytearray()
        try:
            with self._client.stream(method, request.path, headers=headers, content=pieces or request.body) as response:
                for piece in response.iter_bytes():
                    body += piece
                    if len(body) > _MAX_REPLY_BYTES:
                        raise BreachError(f"the answer is over {_MAX_REPLY_BYTES >> 20} MiB")
        except httpx.HTTPError as error:
            raise BreachError(f"no answer: {type(error).__name__} {shown(str(error))}") from None
        for name, value in SAFE_HEADERS.items():
            if value not in response.headers.get(name, "").lower():
                self.lacking.setdefault(f"{name}: {value}", response.status_code)
        return TargetReply(response.status_code, bytes(body))
