from pathlib import Path

import pytest

from otel_bridge.processors.reading.emitters import EMITTERS, capture_environment, identify

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
PAGE = Path(__file__).parents[3] / "docs" / "emitters.md"


@pytest.mark.parametrize(
    ("scope", "version", "dialect", "name", "setting"),
    [
        ("opentelemetry.instrumentation.openai_v2", "", "genai", "OpenTelemetry openai-v2", f"{CAPTURE}=true"),
        ("opentelemetry.util.genai.handler", "0.4b0", "genai", "OpenTelemetry util-genai", f"{CAPTURE}=SPAN_ONLY"),
        ("openlit.instrumentation.openai", "", "genai", "OpenLIT (openai)", f"{CAPTURE}=true"),
        ("opentelemetry.instrumentation.openai_agents", "", "genai", "OpenTelemetry openai-agents-v2", "=SPAN_ONLY"),
        ("opentelemetry.instrumentation.openai_agents", "0.62.4", "genai", "OpenLLMetry (openai_agents)", "TRACELOOP"),
        ("my.web.app", "", "litellm", "LiteLLM", "USE_OTEL_LITELLM_REQUEST_SPAN=true"),
        ("airline", "", "genai", "airline", f"{CAPTURE}=SPAN_ONLY"),
    ],
)
def test_the_fix_is_for_that_emitter_and_release(scope, version, dialect, name, setting):
    emitter = identify(scope, version, dialect)
    assert emitter.name == name and setting in emitter.fix


def test_one_environment_suits_every_emitter_but_those_that_want_true():
    environment = capture_environment()
    unsuited = [emitter for emitter in EMITTERS if not emitter.environment.items() <= environment.items()]
    assert unsuited == [emitter for emitter in EMITTERS if emitter.environment.get(CAPTURE) == "true"]


@pytest.mark.parametrize("emitter", EMITTERS, ids=lambda emitter: emitter.name)
def test_the_docs_give_the_fix_that_the_report_prints(emitter):
    assert f"| {emitter.name} | {emitter.fix} |" in PAGE.read_text(encoding="utf-8").replace("`", "")
