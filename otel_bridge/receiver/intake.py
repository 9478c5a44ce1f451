"""What both protocols do with an export: check it, bound the work in hand, and answer. Used on the event loop."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from google.protobuf.message import Message
from msgspec.structs import replace
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_bridge.config.settings import OtlpReceiver
from otel_bridge.metrics import Metrics
from otel_bridge.otlp import Export, UndecodableError
from otel_bridge.otlp.decoding import TooManyRecordsError
from otel_bridge.processors.model.ids import is_run_id
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.receiver.refusals import Reason, Refusals, RefusedError
from otel_bridge.receiver.workers import Workers
from otel_bridge.store import StoreUnavailableError
from otel_bridge.web.replies import is_bearer

_log = logging.getLogger(__name__)
_LOSES_DATA = (Reason.UNDECODABLE, Reason.TOO_LARGE, Reason.WRONG_TYPE, Reason.TOO_SLOW)


class Intake:
    def __init__(self, settings: OtlpReceiver, ingest: Ingest | Workers, metrics: Metrics) -> None:
        self.max_bytes = settings.max_request_mib << 20
        self._max_records = settings.max_request_records
        self.read_seconds = settings.read_timeout.total_seconds()
        self.token = settings.ingest_token.get_secret_value() if settings.ingest_token else None
        self.refusals = Refusals()
        self.queued_bytes = 0
        self.max_queued_bytes = max(settings.max_queued_mib << 20, self.max_bytes)
        # For a receiver that one run has to itself: the ids of exports that bring none, and the runs that are named.
        self.default_ids: tuple[str, str] | None = None
        self.named_runs: set[str] = set()
        self._ingest, self._metrics = ingest, metrics
        metrics.queued_bytes.set_function(lambda: self.queued_bytes)
        self._threads = ThreadPoolExecutor(8, "ingest")

    def authorise(self, authorization: str | None) -> None:
        if self.token and not is_bearer(authorization, self.token):
            raise RefusedError(Reason.UNAUTHENTICATED, "send the ingest token as 'Authorization: Bearer TOKEN'")

    def too_large(self) -> RefusedError:
        return RefusedError(Reason.TOO_LARGE, f"the export is over {self.max_bytes >> 20} MiB; send smaller batches")

    def too_slow(self) -> RefusedError:
        return RefusedError(Reason.TOO_SLOW, f"the export did not arrive within {self.read_seconds:g} s")

    @contextmanager
    def room(self) -> Iterator["MemoryShare"]:
        room = MemoryShare(self)
        try:
            yield room
        finally:
            room.release()

    async def take(self, export: Export) -> Message:
        """The answer, once the export is durable. Raises RefusedError."""
        export = replace(export, max_records=self._max_records)
        if self.default_ids and export.run_header is None:
            export = replace(export, run_header=self.default_ids[0], case_header=self.default_ids[1])
        try:
            outcome = await asyncio.get_running_loop().run_in_executor(self._threads, self._ingest.take, export)
        except UndecodableError as error:
            reason = Reason.TOO_LARGE if isinstance(error, TooManyRecordsError) else Reason.UNDECODABLE
            raise RefusedError(reason, str(error)) from None
        except StoreUnavailableError as error:
            raise RefusedError(Reason.UNAVAILABLE, str(error)) from None
        except Exception as error:
            # Its message might hold content. The fault is ours, so the sender should keep the batch.
            _log.error("failed to take an export: %s", type(error).__name__)
            raise RefusedError(Reason.UNAVAILABLE, "the bridge failed to store the export") from None
        self._metrics.taken(export.signal, outcome.accepted, outcome.rejected, outcome.redacted)
        if self.default_ids:
            self.named_runs |= outcome.named_runs
        if export.signal == "logs":
            logs = ExportLogsServiceResponse()
            if outcome.rejected:
                logs.partial_success.rejected_log_records = outcome.rejected
                logs.partial_success.error_message = f"a record was refused: {outcome.reason}"
            return logs
        traces = ExportTraceServiceResponse()
        if outcome.rejected:
            traces.partial_success.rejected_spans = outcome.rejected
            traces.partial_success.error_message = f"a span was refused: {outcome.reason}"
        return traces

    async def record(self, refusal: RefusedError, protocol: str, run_header: str | None) -> None:
        """Shows a refusal to the operator and, where it costs a named run its data, in that run's report."""
        self.refusals.add(refusal, protocol)
        self._metrics.refused_exports.labels(refusal.reason.name.lower()).inc()
        if run_header and is_run_id(run_header) and refusal.reason in _LOSES_DATA:
            with suppress(StoreUnavailableError):
                note = self._ingest.note_refusal
                await asyncio.get_running_loop().run_in_executor(self._threads, note, run_header, refusal.message)

    def close(self) -> None:
        self._threads.shutdown()
        self._ingest.close()


class MemoryShare:
    """One export's share of the memory for work in hand."""

    def __init__(self, intake: Intake) -> None:
        self._intake, self.size = intake, 0

    def grow(self, size: int) -> None:
        intake = self._intake
        if self.size + size > intake.max_bytes:
            raise intake.too_large()
        # Small exports have room of their own, so that a few large and slow ones can't shut them out.
        is_small = self.size + size <= intake.max_bytes // 16
        if intake.queued_bytes + size > intake.max_queued_bytes * (1.5 if is_small else 1):
            raise RefusedError(Reason.UNAVAILABLE, "the bridge is busy")
        self.size += size
        intake.queued_bytes += size

    def release(self) -> None:
        self._intake.queued_bytes -= self.size
        self.size = 0
