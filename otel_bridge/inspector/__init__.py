"""The pages that show runs."""

from otel_bridge.inspector.pages import Inspector

__all__ = ["Inspector"]
