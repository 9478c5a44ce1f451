"""The `agent_run` fixture. pytest loads this module wherever otel-bridge is installed, so it imports nothing yet."""

import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import pytest

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

    from otel_bridge.processors.inprocess.spans import OTelGenAISpanProcessor
    from otel_bridge.questions.run_evidence import Evidence

# A provider can't give a processor back, so each gets one for all its tests.
_processors: "WeakKeyDictionary[TracerProvider, OTelGenAISpanProcessor]" = WeakKeyDictionary()


@pytest.fixture
def agent_tracer_provider() -> "TracerProvider":
    """The provider that the agent's instrumentation uses. Override this fixture if that is not the global one."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    if not isinstance(provider := trace.get_tracer_provider(), TracerProvider):
        pytest.fail(
            "agent_run needs the agent's TracerProvider. Set the global one, or return yours from a fixture named "
            "agent_tracer_provider.",
            pytrace=False,
        )
    return provider


@pytest.fixture
def agent_run(request: pytest.FixtureRequest, agent_tracer_provider: "TracerProvider") -> Iterator["Evidence"]:
    """The evidence of all that the agent does during the test, on any thread. Its case is the test's name."""
    from otel_bridge.processors.inprocess.collector import EvidenceCollector
    from otel_bridge.processors.inprocess.spans import OTelGenAISpanProcessor
    from otel_bridge.processors.model.ids import as_case_id
    from otel_bridge.questions.run_evidence import Evidence

    if (processor := _processors.get(agent_tracer_provider)) is None:
        processor = _processors[agent_tracer_provider] = OTelGenAISpanProcessor()
        agent_tracer_provider.add_span_processor(processor)
    collector = EvidenceCollector(run_id=f"run-{secrets.token_hex(8)}", case_id=as_case_id(request.node.name))
    processor.collector = collector
    yield Evidence.of(collector)
    processor.collector = None
    collector.close()
