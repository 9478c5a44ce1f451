"""What `serve` and `run` both put behind their listeners: the store, the way into it, and the background jobs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from otel_bridge.config import Config, ConfigError
from otel_bridge.metrics import Metrics
from otel_bridge.receiver.export_service import ExportService
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.redaction import Redactor
from otel_bridge.server.background import jobs_of
from otel_bridge.store import Store
from otel_bridge.tokens import ensure_token


class OpenPipeline(NamedTuple):
    # The one that reads.
    token: str
    store: Store
    redactor: Redactor
    export_service: ExportService
    metrics: Metrics


@contextmanager
def open_pipeline(config: Config) -> Iterator[OpenPipeline]:
    """Whatever was started is ended again, also if a later part fails to start."""
    evidence, receiver = config.exporters.evidence, config.receivers.otlp
    token = ensure_token(evidence.token_path)
    if receiver.ingest_token and receiver.ingest_token.get_secret_value() == token:
        raise ConfigError("receivers.otlp.ingest_token: it must differ from the token that reads")
    with ExitStack() as started:
        store, metrics = started.enter_context(Store(evidence.store_location)), Metrics()
        ingest = Ingest(config, store, token)
        background = jobs_of(config, store, metrics)
        started.callback(background.stop)
        if config.service.workers > 1:
            from otel_bridge.receiver.workers import Workers

            export_service = ExportService(receiver, Workers(config, ingest, token), metrics)
        else:
            export_service = ExportService(receiver, ingest, metrics)
        started.callback(export_service.close)
        background.start()
        yield OpenPipeline(token, store, ingest.redactor, export_service, metrics)
