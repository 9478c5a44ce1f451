"""The log processor, for emitters that put a model call's content in logs."""

import logging
from typing import Any

from otel_bridge.processors.inprocess.probe import ContentCaptureProbe
from otel_bridge.processors.inprocess.spans import OTelGenAISpanProcessor

_log = logging.getLogger(__name__)


class OTelGenAILogProcessor:
    """Add it to your own LoggerProvider. Each log joins the run of its span. Its hooks never raise.

    It has no base class, since the SDK's has changed its module and its methods within the versions supported.
    """

    def __init__(self, spans: OTelGenAISpanProcessor | ContentCaptureProbe, provider: object = None) -> None:
        """`provider` is the one it goes on. Given that, the report can name the exporters on it that get raw logs."""
        if not isinstance(spans, OTelGenAISpanProcessor | ContentCaptureProbe):
            raise ValueError("give the log processor the OTelGenAISpanProcessor that it works with")
        self._spans, self._provider = spans, provider
        self._has_warned = False

    def on_emit(self, log_record: Any) -> None:
        try:
            self._spans.take_log(log_record, self._provider)
        except Exception as error:
            # A logging handler may bring the warning back here.
            if not self._has_warned:
                self._has_warned = True
                _log.warning("could not follow a log: %s", type(error).__name__)

    # Its name in older SDKs.
    emit = on_emit

    def enabled(self, **about: object) -> bool:
        return True

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True

    def shutdown(self, timeout_millis: float = 30000) -> None:
        pass
