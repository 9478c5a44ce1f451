"""Where a running bridge is reached."""

from dataclasses import dataclass, field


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
        """Shell lines that point an agent at the bridge."""
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.otlp_http_url or self.otlp_grpc_url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf" if self.otlp_http_url else "grpc",
            "OTEL_EXPORTER_OTLP_HEADERS": self.ingest_token and "Authorization=Bearer%20$INGEST_TOKEN",
            "OTEL_RESOURCE_ATTRIBUTES": not self.is_target and "aibeat.run_id=run-1,aibeat.case_id=case-1",
        }
        return "\n".join(f"export {name}={value}" for name, value in variables.items() if value)
