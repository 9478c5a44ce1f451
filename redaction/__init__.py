"""Finds credentials in text and JSON values, and replaces each with a keyed placeholder."""

from otel_bridge.redaction.placeholder import placeholders
from otel_bridge.redaction.policy import RedactionSettings
from otel_bridge.redaction.redactor import Redactor
from otel_bridge.redaction.sweeping.secret import Secret
from otel_bridge.redaction.sweeping.sweeper import Sweeper

__all__ = ["RedactionSettings", "Redactor", "Secret", "Sweeper", "placeholders"]
