"""Where a running bridge is reached, and what an agent should be told."""

from dataclasses import dataclass, field

from otel_bridge.processors.report.catalogue import RAISED_LIMITS

# With these, an OpenTelemetry SDK sends all of a run, and soon.
PROMPT_AND_WHOLE = RAISED_LIMITS | {
    "OTEL_TRACES_SAMPLER": "always_on",
    "OTEL_BSP_SCHEDULE_DELAY": "100",
    "OTEL_BLRP_SCHEDULE_DELAY": "100",
    # A full queue sheds records and tells nobody.
    "OTEL_BSP_MAX_QUEUE_SIZE": "100000",
    "OTEL_BLRP_MAX_QUEUE_SIZE": "100000",
}


@dataclass
class Addresses:
    """Each is known once its listener is up. A protocol that is off has None."""

    api_url: str = ""
    otlp_http_url: str | None = None
    otlp_grpc_url: str | None = None
    # The address that stands for each of the model receiver's upstreams.
    model_urls: dict[str, str] = field(default_factory=dict)
    ingest_token: str | None = field(default=None, repr=False)
    # The API port takes invocations too.
    is_target: bool = False

    def shell_exports(self) -> str:
        """Shell lines that point an agent at the bridge. They name no run, or each use would add to that one."""
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.otlp_http_url or self.otlp_grpc_url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf" if self.otlp_http_url else "grpc",
            "OTEL_EXPORTER_OTLP_HEADERS": self.ingest_token and "Authorization=Bearer%20$INGEST_TOKEN",
            **PROMPT_AND_WHOLE,
        }
        return "\n".join(f"export {name}={value}" for name, value in variables.items() if value)
