"""Where redacted steps and sealed documents are kept: SQLite or PostgreSQL, through one body of code."""

from otel_bridge.errors import StoreError, StoreUnavailableError
from otel_bridge.questions.run_filter import RunFilter
from otel_bridge.store.listing import Page
from otel_bridge.store.store import Store

__all__ = ["Page", "RunFilter", "Store", "StoreError", "StoreUnavailableError"]
