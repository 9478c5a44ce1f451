"""Why an export was not taken, in the terms of both protocols, and a log of that for the operator."""

import logging
import time
from collections import deque
from enum import Enum

from otel_bridge.processors.model.contract import timestamp

_log = logging.getLogger(__name__)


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
    UNAVAILABLE = 503, 14


class RefusedError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


class Refusals:
    """The latest refused exports since the start. Exporters hardly ever show why they were refused."""

    def __init__(self) -> None:
        self._latest: deque[dict[str, str]] = deque(maxlen=50)
        self._logged_at: dict[Reason, float] = {}

    def add(self, refusal: RefusedError, protocol: str) -> None:
        entry = {"at": timestamp(time.time_ns()), "protocol": protocol, "reason": refusal.reason.name.lower()}
        self._latest.appendleft(entry | {"message": refusal.message})
        if (now := time.monotonic()) - self._logged_at.get(refusal.reason, -1) >= 1:
            self._logged_at[refusal.reason] = now
            _log.warning("refused an export over %s: %s", protocol, refusal.message)

    def latest(self) -> list[dict[str, str]]:
        """Newest first, each with `at`, `protocol`, `reason` and `message`."""
        return list(self._latest)
