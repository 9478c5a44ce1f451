"""Checks from outside that a Target, ours or not, keeps `target-invocation-v1`."""

from otel_bridge.verification.caller import Caller
from otel_bridge.verification.checks import CheckResult, verify

__all__ = ["Caller", "CheckResult", "verify"]
