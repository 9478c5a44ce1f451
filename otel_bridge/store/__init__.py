"""Where redacted steps and sealed documents are kept: SQLite or PostgreSQL, through one body of code."""

from otel_bridge.errors import StoreError, StoreUnavailableError
from otel_bridge.store.listing import Page
from otel_bridge.store.store import Store

__all__ = ["Page", "Store", "StoreError", "StoreUnavailableError"]
