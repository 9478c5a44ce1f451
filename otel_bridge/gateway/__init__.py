"""Makes a Target of an agent that has none of our code in it."""

from otel_bridge.gateway.serving import Gateway

__all__ = ["Gateway"]
