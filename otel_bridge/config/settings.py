"""Every setting, with its default. docs/configuration.md is generated from these descriptions."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, SecretStr, model_validator

from otel_bridge.config.section import Duration, Section, UserPath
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


class Tls(Section):
    cert_file: FilePath = Field(description="The certificate chain, in PEM.")
    key_file: FilePath = Field(description="Its private key, in PEM.")


class Listener(Section):
    endpoint: Endpoint
    tls: Tls | None = None

    @property
    def address(self) -> tuple[str, int]:
        return _host_and_port(self.endpoint)


class GrpcListener(Listener):
    endpoint: Endpoint = Field(default="127.0.0.1:4317", description="Where OTLP/gRPC listens.")


class HttpListener(Listener):
    endpoint: Endpoint = Field(default="127.0.0.1:4318", description="Where OTLP/HTTP listens.")


class Protocols(Section):
    """As in the Collector, naming only one protocol leaves the other off."""

    grpc: GrpcListener | None = None
    http: HttpListener | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _named_means_on(cls, given: Any, build: Any) -> Any:
        if isinstance(given, dict):
            given = {name: value or {} for name, value in (given or {"grpc": {}, "http": {}}).items()}
        return build(given)


class OtlpReceiver(Section):
    protocols: Protocols = Protocols.model_validate({})
    ingest_token: SecretStr | None = Field(
        default=None,
        min_length=16,
        description="Exports must bring this bearer token. Needed off loopback. It can't read.",
    )
    max_request_mib: int = Field(default=64, ge=1, le=1024, description="The largest export, after decompression.")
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


class Receivers(Section):
    otlp: OtlpReceiver = OtlpReceiver()


class Processors(Section):
    redaction: RedactionSettings = RedactionSettings()


class Api(Listener):
    endpoint: Endpoint = Field(default="127.0.0.1:8091", description="Where the read API and the inspector listen.")
    token_file: UserPath | None = Field(
        default=None, description="The read token. Made if absent. Default: DATA_DIR/token."
    )


class EvidenceExporter(Section):
    data_dir: UserPath = Field(default_factory=default_data_dir, description="Holds the SQLite store and the token.")
    database_url: SecretStr | None = Field(default=None, description="A postgresql:// URL, to use in place of SQLite.")
    api: Api = Api()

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


class Exporters(Section):
    evidence: EvidenceExporter = Field(default_factory=EvidenceExporter)


class Logs(Section):
    level: Annotated[Literal["debug", "info", "warn", "error"], Lower] = Field(
        default="info", description="How much the bridge logs. Its logs never hold content."
    )


class Telemetry(Section):
    logs: Logs = Logs()


class Service(Section):
    telemetry: Telemetry = Telemetry()


class Config(Section):
    receivers: Receivers = Receivers()
    processors: Processors = Processors()
    exporters: Exporters = Field(default_factory=Exporters)
    service: Service = Service()
    target: TargetSettings | None = None
