"""Every setting, with its default. docs/configuration.md is generated from these descriptions."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, SecretStr, model_validator

from otel_bridge.config.section import ConfigSection, Duration, UpstreamUrl, UserPath
from otel_bridge.config.target import TargetSettings
from otel_bridge.redaction import RedactionSettings
from otel_bridge.tokens import TOKEN_FILE, default_data_dir
from otel_bridge.web import is_loopback


def _host_and_port(endpoint: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{endpoint}")
        if parts.hostname and parts.port is not None and parts.netloc == endpoint:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ValueError("write HOST:PORT, such as 127.0.0.1:4317")


Endpoint = Annotated[str, AfterValidator(lambda endpoint: _host_and_port(endpoint) and endpoint)]
Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Tls(ConfigSection):
    cert_file: FilePath = Field(description="The certificate chain, in PEM.")
    key_file: FilePath = Field(description="Its private key, in PEM.")


class Listener(ConfigSection):
    endpoint: Endpoint
    tls: Tls | None = None

    @property
    def address(self) -> tuple[str, int]:
        return _host_and_port(self.endpoint)


class GrpcListener(Listener):
    endpoint: Endpoint = Field(default="127.0.0.1:4317", description="Where OTLP/gRPC listens.")


class OtlpHttpListener(Listener):
    endpoint: Endpoint = Field(default="127.0.0.1:4318", description="Where OTLP/HTTP listens.")


class Protocols(ConfigSection):
    """As in the Collector, naming only one protocol leaves the other off."""

    grpc: GrpcListener | None = None
    http: OtlpHttpListener | None = None

    @model_validator(mode="before")
    @classmethod
    def _both_unless_named(cls, given: Any) -> Any:
        return given or {"grpc": {}, "http": {}}


class OtlpReceiver(ConfigSection):
    protocols: Protocols = Protocols.model_validate({})
    ingest_token: SecretStr | None = Field(
        default=None,
        min_length=16,
        description="Exports must bring this bearer token. Needed off loopback. It can't read.",
    )
    max_request_mib: int = Field(default=64, ge=1, le=1024, description="The largest export, after decompression.")
    max_request_records: int = Field(default=100_000, ge=1, description="The most spans or logs in one export.")
    max_queued_mib: int = Field(
        default=128, ge=1, description="Past this much unfinished work, exports are told to retry."
    )
    read_timeout: Duration = Field(default=timedelta(seconds=30), description="How long an export's body may take.")

    @model_validator(mode="after")
    def _guarded_off_loopback(self) -> "OtlpReceiver":
        for listener in (self.protocols.grpc, self.protocols.http):
            if listener and not self.ingest_token and not is_loopback(listener.address[0]):
                raise ValueError(f"{listener.endpoint} is not a loopback address, so ingest_token must be set")
        return self


class ModelReceiver(Listener):
    endpoint: Endpoint = Field(default="127.0.0.1:4319", description="Where model calls are taken and recorded.")
    upstreams: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], UpstreamUrl] = Field(
        min_length=1, description="The providers to pass calls to, as name: base URL. Each is served under /NAME."
    )
    token: SecretStr | None = Field(
        default=None,
        min_length=16,
        description="Calls must bring it in the header X-OTel-Bridge-Token. Needed off loopback.",
    )

    @model_validator(mode="after")
    def _guarded_off_loopback(self) -> "ModelReceiver":
        if not self.token and not is_loopback(self.address[0]):
            raise ValueError(f"{self.endpoint} is not a loopback address, so token must be set")
        return self


class Receivers(ConfigSection):
    otlp: OtlpReceiver = OtlpReceiver()
    model: ModelReceiver | None = None


class Processors(ConfigSection):
    redaction: RedactionSettings = RedactionSettings()


class ApiListener(Listener):
    endpoint: Endpoint = Field(default="127.0.0.1:8091", description="Where the read API and the inspector listen.")
    token_file: UserPath | None = Field(
        default=None, description="The read token. Made if absent. Default: DATA_DIR/token."
    )


class Retention(ConfigSection):
    max_age: Duration | None = Field(default=None, description="Delete a run this long after its last record came.")
    max_size_mib: float | None = Field(
        default=None, gt=0, description="Delete the oldest runs while the compressed evidence is larger than this."
    )


class EvidenceExporter(ConfigSection):
    data_dir: UserPath = Field(default_factory=default_data_dir, description="Holds the SQLite store and the token.")
    database_url: SecretStr | None = Field(default=None, description="A postgresql:// URL, to use in place of SQLite.")
    api: ApiListener = ApiListener()
    retention: Retention = Retention()

    @model_validator(mode="after")
    def _is_postgres(self) -> "EvidenceExporter":
        if self.database_url and not self.database_url.get_secret_value().startswith(("postgresql", "postgres:")):
            raise ValueError("database_url must start with postgresql://")
        return self

    @property
    def store_location(self) -> Path | str:
        return self.database_url.get_secret_value() if self.database_url else self.data_dir

    @property
    def token_path(self) -> Path:
        return self.api.token_file or self.data_dir / TOKEN_FILE


class OtlpExporter(ConfigSection):
    endpoint: str = Field(pattern=r"^https?://[^/\s]", description="The back end's base URL, with http:// or https://.")
    protocol: Annotated[Literal["grpc", "http/protobuf"], Lower] = Field(default="grpc", description="How to send.")
    headers: dict[str, SecretStr] = Field(default={}, description="Sent with each request, such as its credentials.")
    ca_file: FilePath | None = Field(default=None, description="The certificates to trust, in PEM.")
    content: Annotated[Literal["redacted", "none"], Lower] = Field(
        default="redacted", description="Whether messages, arguments and results are passed on."
    )
    delay: Duration = Field(
        default=timedelta(seconds=10),
        description="How long records wait, so that a secret learned soon after is swept.",
    )
    max_outbox_mib: float = Field(
        default=1024, gt=0, description="Past this much compressed data waiting, the oldest is dropped and counted."
    )

    @model_validator(mode="after")
    def _ca_needs_tls(self) -> "OtlpExporter":
        if self.ca_file and not self.endpoint.startswith("https:"):
            raise ValueError("ca_file needs an https:// endpoint")
        return self


class FileExporter(ConfigSection):
    directory: UserPath = Field(description="Gets RUN_ID.json for each sealed run.")


class Exporters(ConfigSection):
    evidence: EvidenceExporter = Field(default_factory=EvidenceExporter)
    otlp: OtlpExporter | None = None
    file: FileExporter | None = None


class Pipeline(ConfigSection):
    receivers: list[Literal["otlp", "model"]] = Field(
        default=["otlp"], min_length=1, description="otlp, and model. Each that is defined is always on."
    )
    processors: list[Literal["redaction"]] = Field(
        default=["redaction"], min_length=1, description="Always redaction: it can't be switched off."
    )
    exporters: list[Literal["evidence", "otlp", "file"]] | None = Field(
        default=None, description="evidence, and any others that get this signal. Default: all that are defined."
    )


class Pipelines(ConfigSection):
    traces: Pipeline = Pipeline()
    logs: Pipeline = Pipeline()


class Logs(ConfigSection):
    level: Annotated[Literal["debug", "info", "warn", "error"], Lower] = Field(
        default="info", description="How much the bridge logs. Its logs never hold content."
    )


class Telemetry(ConfigSection):
    logs: Logs = Logs()


class Service(ConfigSection):
    workers: int = Field(
        default=1, ge=1, le=64, description="Processes that read exports. Up to one a free core helps."
    )
    pipelines: Pipelines = Pipelines()
    telemetry: Telemetry = Telemetry()


class Config(ConfigSection):
    receivers: Receivers = Receivers()
    processors: Processors = Processors()
    exporters: Exporters = Field(default_factory=Exporters)
    service: Service = Service()
    target: TargetSettings | None = None

    @model_validator(mode="after")
    def _pipelines_match_exporters(self) -> "Config":
        defined = {name for name, exporter in self.exporters if exporter}
        used: set[str] = set()
        for signal, pipeline in self.service.pipelines:
            names = defined if pipeline.exporters is None else set(pipeline.exporters)
            if "evidence" not in names:
                raise ValueError(f"service.pipelines.{signal}.exporters: evidence can't be left out")
            if unknown := sorted(names - defined):
                raise ValueError(f"service.pipelines.{signal}.exporters: exporters.{unknown[0]} is not defined")
            used |= names
        if unused := sorted(defined - used):
            raise ValueError(f"exporters.{unused[0]}: no pipeline under service.pipelines lists it")
        return self

    @property
    def forwarded_signals(self) -> list[str]:
        pipelines = self.service.pipelines if self.exporters.otlp else ()
        return [signal for signal, pipeline in pipelines if pipeline.exporters is None or "otlp" in pipeline.exporters]

    @property
    def secrets(self) -> list[str]:
        """The credentials in the configuration itself, which are always redacted."""
        headers = self.exporters.otlp.headers if self.exporters.otlp else {}
        model = self.receivers.model
        held = [self.receivers.otlp.ingest_token, model.token if model else None, *headers.values()]
        values = [secret.get_secret_value().rpartition(" ")[2] for secret in held if secret]
        return [value for value in values if len(value) >= 16] + list(self.target.secrets if self.target else ())
