"""The requests that a Target must refuse, without running its agent. Each is valid but for one fault."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from otel_bridge.processors.model.ids import CASE_HEADER, MAX_CASE_CHARS, MAX_RUN_CHARS, RUN_HEADER
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.target.protocol.invocation import MAX_METADATA_DEPTH, MAX_REQUEST_BYTES, MAX_TEXT_BYTES
from otel_bridge.verification.caller import Caller, TargetRequest, new_run_id

# Spelled out here, and not taken from our own guard, so that this can find a word missing there.
_OVERRIDES = (
    *("model", "base_url", "endpoint", "key", "token", "secret", "workspace", "cwd", "sandbox", "tool", "tools"),
    *("mcp", "runtime", "executor", "profile", "fixture", "state", "verifier", "oracle", "control", "sidecar"),
    *("apiKey", "my-model", "llm.endpoint", "MODEL_NAME"),
)


@dataclass(frozen=True, repr=False)
class Guard:
    status: int
    code: str
    # By what is wrong with each.
    requests: Mapping[str, TargetRequest]


def guards(caller: Caller, used_run_id: str) -> Iterator[Guard]:
    new = caller.invocation

    def with_body(body: bytes) -> TargetRequest:
        return replace(new(), body=body)

    def edited(request: TargetRequest, old: bytes, replacement: bytes) -> TargetRequest:
        return replace(request, body=(request.body or b"").replace(old, replacement, 1))

    protected: dict[str, Callable[[], TargetRequest]] = {
        "an invocation": new,
        "a broken invocation": lambda: with_body(b"{"),
        "evidence": lambda: TargetRequest(f"/v1/evidence/{used_run_id}", {}),
        "an unknown route": lambda: TargetRequest("/v1/no-such-route", {}),
    }
    wrong = caller.token[:-1] + ("x" if caller.token[-1] != "x" else "y")
    credentials = {"no token": None, "a wrong token": f"Bearer {wrong}", "a longer token": f"Bearer {caller.token}x"}
    yield Guard(
        401,
        "unauthorized",
        {
            f"{what} with {fault}": request().with_headers({"authorization": credential})
            for what, request in protected.items()
            for fault, credential in credentials.items()
        },
    )
    yield Guard(
        404,
        "not_found",
        {
            "evidence of an unknown run": TargetRequest(f"/v1/evidence/{new_run_id()}", {}),
            "an unknown route": TargetRequest("/v1/no-such-route", {}),
            "an invocation at /run": replace(new(), path="/run"),
        },
    )
    yield Guard(415, "unsupported_media_type", {"text/plain": new().with_headers({"content-type": "text/plain"})})
    yield Guard(413, "request_too_large", {"a body over 1 MiB": edited(new(), b"{", b"{" + b" " * MAX_REQUEST_BYTES)})
    yield Guard(
        400, "invalid_json", {"a cut body": with_body(b'{"run_id": '), "NaN": new(metadata={"n": float("nan")})}
    )
    yield Guard(400, "invalid_request_schema", {"an unknown key": new(extra=1), "a list": with_body(b"[]")})
    yield Guard(
        400,
        "target_invocation_schema_invalid",
        {"another version": new(schema_version="target-invocation-v0"), "no version": new(schema_version=None)},
    )
    for kind, limit in (("run", MAX_RUN_CHARS), ("case", MAX_CASE_CHARS)):
        unique = new_run_id().removeprefix("run-")
        faulty = {
            "capitals": f"{kind}-A{unique}",
            "no prefix": unique,
            "too long": f"{kind}-{unique}".ljust(limit + 1, "a"),
        }
        yield Guard(400, f"invalid_{kind}_id", {fault: new(**{f"{kind}_id": name}) for fault, name in faulty.items()})
    yield Guard(
        400,
        "invalid_input",
        {
            "blank text": new(input={"text": " \n"}),
            "a number": new(input={"text": 1}),
            "text over 512 KiB": new(input={"text": "a" * (MAX_TEXT_BYTES + 1)}),
        },
    )
    # Well past the limit, since the contract doesn't say whether the object itself counts.
    deep: Json = {}
    for _ in range(MAX_METADATA_DEPTH + 2):
        deep = {"a": deep}
    yield Guard(400, "invalid_metadata", {"text": new(metadata="text"), "deep nesting": new(metadata=deep)})
    yield Guard(
        400,
        "runtime_override_forbidden",
        {f"the key {key}": new(metadata={key: "x"}) for key in _OVERRIDES}
        | {
            "a nested key": new(metadata={"a": {"model": "x"}}),
            "a key in a list": new(metadata={"a": [{"model": "x"}]}),
        },
    )
    yield Guard(
        400,
        "correlation_binding_mismatch",
        {
            "another run's header": new().with_headers({RUN_HEADER: new_run_id()}),
            "another case's header": new().with_headers({CASE_HEADER: "case-other"}),
            "no run header": new().with_headers({RUN_HEADER: None}),
            "no case header": new().with_headers({CASE_HEADER: None}),
        },
    )
