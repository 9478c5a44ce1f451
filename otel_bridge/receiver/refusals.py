"""Why an export was not taken, in the terms of both protocols, and a list of that for the operator."""

import logging
import time
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from otel_bridge.processors.model.contract import timestamp
from otel_bridge.processors.model.jsontext import Json

_log = logging.getLogger(__name__)
_KEPT_FOR_EACH_REASON = 20


class Reason(Enum):
    """The HTTP status and the gRPC code. Exporters retry 503 and UNAVAILABLE, and drop the batch on most others."""

    UNDECODABLE = 400, 3
    UNAUTHENTICATED = 401, 16
    WRONG_HOST = 403, 7
    WRONG_PATH = 404, 12
    WRONG_METHOD = 405, 12
    TOO_SLOW = 408, 4
    TOO_LARGE = 413, 8
    WRONG_TYPE = 415, 3
    WRONG_PORT = 421, 12
    UNAVAILABLE = 503, 14


class RefusedError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


@dataclass(slots=True)
class Attempt:
    """What is known of a request, as the sender wrote it."""

    protocol: str
    path: str | None = None
    content_type: str | None = None
    run_header: str | None = None
    case_header: str | None = None
    # The first bytes of its body, uncompressed.
    head: bytes = field(default=b"", repr=False)


class RefusedExport(NamedTuple):
    """All that tells one refusal from another. It holds no secret."""

    reason: Reason
    message: str
    protocol: str
    path: str | None
    content_type: str | None
    run_id: str | None


class _Repeats(NamedTuple):
    times: int
    first_ns: int
    latest_ns: int


class Refusals:
    """The refused exports since the start. Exporters hardly ever show why they were refused.

    A repeat is counted, and each reason has room of its own, so that a common fault can't push a rare one out.
    """

    def __init__(self) -> None:
        self._by_reason: dict[Reason, dict[RefusedExport, _Repeats]] = {reason: {} for reason in Reason}
        self._logged_at: dict[Reason, float] = {}

    def add(self, refused: RefusedExport) -> None:
        kept, now_ns = self._by_reason[refused.reason], time.time_ns()
        earlier = kept.pop(refused, _Repeats(0, now_ns, now_ns))
        kept[refused] = _Repeats(earlier.times + 1, earlier.first_ns, now_ns)
        if len(kept) > _KEPT_FOR_EACH_REASON:
            del kept[next(iter(kept))]
        if (now := time.monotonic()) - self._logged_at.get(refused.reason, -1) >= 1:
            self._logged_at[refused.reason] = now
            whose = f" of {refused.run_id}" if refused.run_id else ""
            _log.warning("refused an export%s over %s: %s", whose, refused.protocol, refused.message)

    def latest(self) -> list[dict[str, Json]]:
        """By their latest repeat, newest first. Any thread may call it."""
        entries = [entry for kept in self._by_reason.values() for entry in kept.copy().items()]
        return [
            refused._asdict()
            | {"reason": refused.reason.name.lower(), "count": repeats.times}
            | {"first_at": timestamp(repeats.first_ns), "at": timestamp(repeats.latest_ns)}
            for refused, repeats in sorted(entries, key=lambda entry: entry[1].latest_ns, reverse=True)
        ]
