"""What tells an agent which run it is in, and where to send its telemetry."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from urllib.parse import quote, urlsplit

from otel_bridge.config import Config
from otel_bridge.config.target import PLACEHOLDER
from otel_bridge.processors.model.ids import CASE_ATTRIBUTE, CASE_HEADER, RUN_ATTRIBUTE, RUN_HEADER
from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.reading.emitters import OPENCODE_CONFIG, capture_environment
from otel_bridge.processors.reading.payloads import object_of
from otel_bridge.receiver.addresses import PROMPT_AND_WHOLE

_CAPTURE, _OPT_IN = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_SEMCONV_STABILITY_OPT_IN"
# These win over the general variables, and would send the telemetry elsewhere.
_BY_SIGNAL = {
    f"OTEL_EXPORTER_OTLP_{signal}_{option}"
    for signal in ("TRACES", "LOGS")
    for option in ("ENDPOINT", "PROTOCOL", "HEADERS", "INSECURE")
} | {"GEMINI_TELEMETRY_OTLP_ENDPOINT", "QWEN_TELEMETRY_OTLP_ENDPOINT"}
_ENDPOINT, _EXPORTERS = "OTEL_EXPORTER_OTLP_ENDPOINT", ("OTEL_TRACES_EXPORTER", "OTEL_LOGS_EXPORTER")
# Claude Code's own names for the delays of its batches.
_PROMPT_CLAUDE_CODE = {"OTEL_LOGS_EXPORT_INTERVAL": "100", "OTEL_TRACES_EXPORT_INTERVAL": "100"}


@dataclass(frozen=True)
class RunContext:
    """A run's ids, and the sampled span that the bridge opens for it: in the caller's trace, or else in a new one."""

    run_id: str
    case_id: str
    # The caller's traceparent, as `sampled` gives it.
    caller: str | None = None
    # The conversation of which the run is one turn.
    session_id: str | None = field(default=None, repr=False)
    # The invocation's. Only an agent in this process gets it.
    metadata: Mapping[str, Json] = field(default_factory=dict, repr=False)
    span_id: str = field(default_factory=lambda: secrets.token_hex(8))

    @cached_property
    def trace_id(self) -> str:
        return self.caller.split("-")[1] if self.caller else secrets.token_hex(16)

    @property
    def caller_span_id(self) -> str:
        return self.caller.split("-")[2] if self.caller else ""

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-01"

    @property
    def headers(self) -> dict[str, str]:
        return {"traceparent": self.traceparent, RUN_HEADER: self.run_id, CASE_HEADER: self.case_id}


@dataclass(frozen=True)
class Destination:
    url: str
    protocol: str = "http/protobuf"
    token: str | None = field(default=None, repr=False)


def without_secrets(environment: Mapping[str, str], config: Config, token: str) -> dict[str, str]:
    """The environment without what would let an agent read or change evidence: the token and the database's URL."""
    database_url = config.exporters.evidence.database_url
    values = [token, database_url.get_secret_value()] if database_url else [token]
    return {
        name: value
        for name, value in environment.items()
        if name != "AIBEAT_TARGET_TOKEN_FILE" and not any(secret in value for secret in values)
    }


def with_telemetry(environment: Mapping[str, str], run: RunContext, destination: Destination) -> dict[str, str]:
    """The environment in which an OpenTelemetry SDK sends all of a run to `destination`, promptly."""
    result = {name: value for name, value in environment.items() if name not in _BY_SIGNAL} | PROMPT_AND_WHOLE
    result |= {
        **(_PROMPT_CLAUDE_CODE if "CLAUDE_CODE_ENABLE_TELEMETRY" in environment else {}),
        _ENDPOINT: destination.url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": destination.protocol,
        "TRACEPARENT": run.traceparent,
        "AIBEAT_RUN_ID": run.run_id,
        "AIBEAT_CASE_ID": run.case_id,
        "AIBEAT_SESSION_ID": run.session_id or run.run_id,
    }
    headers = {RUN_HEADER: run.run_id, CASE_HEADER: run.case_id}
    headers |= {"authorization": f"Bearer {destination.token}"} if destination.token else {}
    _set_pairs(result, "OTEL_EXPORTER_OTLP_HEADERS", headers)
    _set_pairs(result, "OTEL_RESOURCE_ATTRIBUTES", {RUN_ATTRIBUTE: run.run_id, CASE_ATTRIBUTE: run.case_id})
    for name in result.keys() & _EXPORTERS:
        result[name] = _joined(result[name], "otlp", without={"none"})
    return _reaching_directly(result, destination.url)


def prepared_command(
    arguments: Sequence[str],
    environment: Mapping[str, str],
    run: RunContext,
    destination: Destination,
    model_addresses: Mapping[str, str],
) -> tuple[list[str], dict[str, str]]:
    """The arguments and the environment of one run of a command. `model_addresses` are by variable.

    For a tool that ignores a variable, `{{VARIABLE}}` in an argument becomes its address. Other braces stay.
    """
    variables = with_telemetry(environment, run, destination) | dict(model_addresses)
    for url in model_addresses.values():
        variables = _reaching_directly(variables, url)
    if model_addresses and _would_start_telemetry(arguments[0], environment):
        del variables[_ENDPOINT]
    addresses = {_ENDPOINT: destination.url, **model_addresses}
    return [PLACEHOLDER.sub(lambda match: addresses.get(match[1], match[0]), word) for word in arguments], variables


def _would_start_telemetry(program: str, environment: Mapping[str, str]) -> bool:
    """The address alone makes opencode send thousands of spans, which a recording of its model has no use for."""
    is_wanted = _ENDPOINT in environment or "openTelemetry" in environment.get(OPENCODE_CONFIG, "")
    return PurePath(program).stem == "opencode" and not is_wanted


def with_content(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment with the emitters' content switches on."""
    switches = capture_environment()
    # No one value of this variable suits every emitter, so the user's own choice stands, unless it is "off".
    if (chosen := environment.get(_CAPTURE, "").lower()) not in ("", "false", "no_content"):
        del switches[_CAPTURE]
    # The latest conventions capture nothing for the value `true`.
    opt_in = () if chosen == "true" else (switches[_OPT_IN],)
    switches[_OPT_IN] = _joined(environment.get(_OPT_IN, ""), *opt_in, without={"gen_ai_unredacted_attributes"})
    for name in _EXPORTERS:
        switches[name] = _joined(environment.get(name, ""), switches[name], without={"none"})
    if own_config := environment.get(OPENCODE_CONFIG):
        switches[OPENCODE_CONFIG] = _with_opencode_switch(own_config)
    return {**environment, **switches}


def _with_opencode_switch(config_text: str) -> str:
    """The user's settings stay. Text that is not plain JSON stays as it is."""
    if not isinstance(config := decoded(config_text), dict):
        return config_text
    return dump(config | {"experimental": {**object_of(config.get("experimental")), "openTelemetry": True}})


def _reaching_directly(environment: dict[str, str], url: str) -> dict[str, str]:
    """Clients obey the proxy variables, even for loopback."""
    has_proxy = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy") for name in environment)
    direct = environment.get("no_proxy") or environment.get("NO_PROXY", "")
    if not has_proxy or direct == "*":
        return environment
    return environment | dict.fromkeys(("no_proxy", "NO_PROXY"), _joined(direct, urlsplit(url).hostname or ""))


def _set_pairs(environment: dict[str, str], name: str, pairs: Mapping[str, str]) -> None:
    added = (f"{key}={quote(value, safe='')}" for key, value in pairs.items())
    environment[name] = _joined(environment.get(name, ""), *added, without=pairs)


def _joined(listed: str, *added: str, without: Iterable[str] = ()) -> str:
    """A comma-separated list, less the entries whose key is in `without`, and with more."""
    dropped = {"", *without}
    kept = (entry.strip() for entry in listed.split(",") if entry.partition("=")[0].strip().lower() not in dropped)
    return ",".join(dict.fromkeys([*kept, *added]))
