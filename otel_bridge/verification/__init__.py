"""Checks from outside that a Target, ours or not, keeps `target-invocation-v1`."""

from otel_bridge.verification.caller import Caller
from otel_bridge.verification.checks import Result, verify

__all__ = ["Caller", "Result", "verify"]
