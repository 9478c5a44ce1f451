"""Who sent a span, and how to switch its content on."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Emitter:
    # As people know it, such as "OpenInference (OpenAI)".
    name: str
    # What to do so that it sends content.
    fix: str
    # The variables that the fix sets, where it is only that.
    environment: Mapping[str, str] = field(default_factory=dict)


def identify(scope: str, version: str, dialect: str) -> Emitter:
    return Emitter(scope or "unknown", "Switch content capture on in the instrumentation.")


def capture_environment() -> dict[str, str]:
    """The variables that switch content on in as many emitters as one environment can."""
    return {}
