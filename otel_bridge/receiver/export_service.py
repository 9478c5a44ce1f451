"""What OTLP's two protocols share: the token, the limits, the answer to an export, and the record of refusals."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from otel_bridge.config.settings import OtlpReceiver
from otel_bridge.errors import StoreUnavailableError
from otel_bridge.metrics import Metrics
from otel_bridge.otlp import Export, Signal
from otel_bridge.otlp.exports import TooManyRecordsError
from otel_bridge.otlp.peeking import resource_ids
from otel_bridge.processors.model.records import Origin, Record
from otel_bridge.receiver.gathering import Gathering
from otel_bridge.receiver.ingest import Ingest, Outcome
from otel_bridge.receiver.limits import ExportLimits
from otel_bridge.receiver.refusals import Attempt, Reason, Refusals, RefusedError, RefusedExport
from otel_bridge.web.replies import is_bearer

if TYPE_CHECKING:
    from otel_bridge.receiver.workers import Workers

T = TypeVar("T")

# They start only when needed: there must be enough for those that wait for one run's lock to leave some over.
_THREADS = 32
_MAX_SHOWN_CHARS = 200
# The others are retried, or come from a sender that may not write to a report.
_LOSES_DATA = (Reason.UNDECODABLE, Reason.TOO_LARGE, Reason.WRONG_TYPE, Reason.WRONG_PATH, Reason.TOO_SLOW)


class ExportService:
    """Use it on one event loop."""

    def __init__(self, settings: OtlpReceiver, ingest: "Ingest | Workers", metrics: Metrics) -> None:
        self.token = settings.ingest_token.get_secret_value() if settings.ingest_token else None
        self.limits, self.refusals = ExportLimits(settings), Refusals()
        # For a receiver that one run has to itself: the ids of exports that bring none, and the runs that are named.
        self.default_ids: tuple[str, str] | None = None
        self.named_runs: set[str] = set()
        self._ingest, self._metrics = ingest, metrics
        metrics.queued_bytes.read = lambda: self.limits.queued_bytes
        self._threads = ThreadPoolExecutor(_THREADS, "ingest")
        self._gathering = Gathering(ingest.take, ingest.lanes, self._threads)

    def authorise(self, authorization: str | None) -> None:
        if self.token and not is_bearer(authorization, self.token):
            raise RefusedError(Reason.UNAUTHENTICATED, "send the ingest token as 'Authorization: Bearer TOKEN'")

    async def take(self, signal: Signal, body: bytes, attempt: Attempt, *, is_json: bool = False) -> Outcome:
        """Returns once the export is durable. Raises RefusedError."""
        export = Export(signal, body, is_json, *self._ids(attempt), self.limits.max_records)
        outcome = await self._gathering.take(export)
        if isinstance(fault := outcome.fault, StoreUnavailableError):
            raise RefusedError(Reason.UNAVAILABLE, str(fault))
        if fault:
            raise RefusedError(
                Reason.TOO_LARGE if isinstance(fault, TooManyRecordsError) else Reason.UNDECODABLE, str(fault)
            )
        self._count(signal, outcome)
        return outcome

    async def take_records(self, records: Sequence[Record], secrets: Sequence[str] = ()) -> Outcome:
        """As `Ingest.take_records`, for records of one signal. Raises StoreUnavailableError."""
        outcome = await self._in_thread(self._ingest.take_records, records, secrets)
        self._count("logs" if records and records[0].is_log else "traces", outcome)
        return outcome

    def list_refusal(self, refusal: RefusedError, attempt: Attempt) -> str | None:
        """Shows a refusal to the operator. Returns the export's run, if that is known."""
        run_id = self._ingest.run_named_by(self._origin(attempt))
        path, content_type = self._shown(attempt.path), self._shown(attempt.content_type)
        self.refusals.add(RefusedExport(refusal.reason, refusal.message, attempt.protocol, path, content_type, run_id))
        self._metrics.refused_exports.inc(1, refusal.reason.name.lower())
        return run_id

    async def report_refusal(self, refusal: RefusedError, attempt: Attempt) -> None:
        """Lists a refusal and, where it costs a named run its evidence, puts it in that run's report."""
        run_id = self.list_refusal(refusal, attempt)
        is_other_signal = any(name in (attempt.path or "").lower() for name in ("metrics", "profiles"))
        if run_id and refusal.reason in _LOSES_DATA and not is_other_signal:
            with suppress(StoreUnavailableError):
                await self._in_thread(self._ingest.note_refusal, self._origin(attempt), refusal.message)

    def close(self) -> None:
        self._threads.shutdown()
        self._ingest.close()

    def _ids(self, attempt: Attempt) -> tuple[str | None, str | None]:
        if self.default_ids and attempt.run_header is None:
            return self.default_ids[0], attempt.case_header or self.default_ids[1]
        return attempt.run_header, attempt.case_header

    def _origin(self, attempt: Attempt) -> Origin:
        return Origin("", "", resource_ids(attempt.head), *self._ids(attempt))

    def _shown(self, text: str | None) -> str | None:
        return text and self._ingest.redactor.text(text, set())[:_MAX_SHOWN_CHARS]

    def _count(self, signal: Signal, outcome: Outcome) -> None:
        self._metrics.accepted.inc(outcome.accepted, signal)
        if outcome.rejected:
            self._metrics.rejected.inc(outcome.rejected, signal)
        if outcome.redacted:
            self._metrics.redacted.inc(outcome.redacted)
        if self.default_ids:
            self.named_runs |= outcome.named_runs

    async def _in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
