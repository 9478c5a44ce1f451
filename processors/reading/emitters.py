"""Who sent a span, and how to switch its content on. docs/emitters.md is checked against this table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

_CAPTURE, _OPT_IN = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_SEMCONV_STABILITY_OPT_IN"
_SPAN_ONLY = {_CAPTURE: "SPAN_ONLY"}
_LATEST = {_OPT_IN: "gen_ai_latest_experimental"}
_NEEDS_LOGS = "Its messages are log records, so the agent must export logs to the bridge too."
_HIDDEN = ("INPUTS", "OUTPUTS", "INPUT_MESSAGES", "OUTPUT_MESSAGES", "INPUT_TEXT", "OUTPUT_TEXT", "PROMPTS", "CHOICES")


@dataclass(frozen=True)
class Emitter:
    # As people know it, such as "OpenInference (openai)".
    name: str
    # What to do so that it sends content.
    fix: str
    # The variables that the fix sets.
    environment: Mapping[str, str] = field(default_factory=dict)


def _switched(name: str, environment: Mapping[str, str], caveat: str = "") -> Emitter:
    settings = " ".join(f"{variable}={value}" for variable, value in environment.items())
    return Emitter(name, f"Set {settings} for the agent. {caveat}".strip(), environment)


_OPENLLMETRY = _switched("OpenLLMetry", {"TRACELOOP_TRACE_CONTENT": "true"})
_OPENINFERENCE = _switched(
    "OpenInference",
    {f"OPENINFERENCE_HIDE_{what}": "false" for what in _HIDDEN},
    "A TraceConfig in its code overrides these, so take its hide_ options out.",
)
_LITELLM = _switched(
    "LiteLLM",
    _SPAN_ONLY | {"USE_OTEL_LITELLM_REQUEST_SPAN": "true"},
    "In its code or configuration, leave turn_off_message_logging false.",
)
_VERCEL = Emitter(
    "Vercel AI SDK",
    "Set recordInputs: true and recordOutputs: true in each call's telemetry option (experimental_telemetry before 7).",
)
_STRANDS = _switched("Strands Agents", _LATEST, "That variable must not hold the token gen_ai_unredacted_attributes.")
_UNKNOWN = _switched(
    "Any other emitter",
    _LATEST | _SPAN_ONLY,
    "These are the GenAI conventions' switches; an emitter that ignores them has its own, or records no content.",
)
_CLAUDE_CODE_CONTENT = ("USER_PROMPTS", "ASSISTANT_RESPONSES", "TOOL_DETAILS", "TOOL_CONTENT", "RAW_API_BODIES")
_CLAUDE_CODE = _switched(
    "Claude Code",
    {
        **dict.fromkeys(("CLAUDE_CODE_ENABLE_TELEMETRY", "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA"), "1"),
        **dict.fromkeys(("OTEL_LOGS_EXPORTER", "OTEL_TRACES_EXPORTER"), "otlp"),
        **{f"OTEL_LOG_{what}": "1" for what in _CLAUDE_CODE_CONTENT},
        "CLAUDE_CODE_OTEL_CONTENT_MAX_LENGTH": "10000000",
    },
    "It never sends the model's reasoning.",
)
_CODEX = Emitter(
    "Codex",
    "No setting makes it send its instructions, its reasoning or the text beside its calls: record those with "
    "otel-bridge run --record-model. For the rest it reads no variable, so under [otel] in its config.toml set "
    "exporter to the bridge's /v1/logs, log_user_prompt = true, log_agent_responses = true and "
    "tool_result.max_bytes = 1000000.",
)
OPENCODE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_OPENCODE = Emitter(
    "opencode",
    "Set experimental.openTelemetry to true in its opencode.json. Even then it often ends before it has sent its last "
    "calls: record those with otel-bridge run --record-model.",
    {OPENCODE_CONFIG: '{"experimental":{"openTelemetry":true}}'},
)


def _gemini_cli_or_fork(name: str, prefix: str, span_content: str) -> Emitter:
    settings = {"ENABLED": "true", "OTLP_PROTOCOL": "http", "LOG_PROMPTS": "true", span_content: "true"}
    return _switched(name, {f"{prefix}_TELEMETRY_{setting}": value for setting, value in settings.items()})


# By how the instrumentation scope's name starts. The first that fits is taken.
_BY_SCOPE: Mapping[str, Emitter] = {
    "opentelemetry.instrumentation.genai.": _switched(
        "OpenTelemetry GenAI", _SPAN_ONLY, "The value true captures nothing here."
    ),
    "opentelemetry.util.genai": _switched(
        "OpenTelemetry util-genai", _LATEST | _SPAN_ONLY, "The value true captures nothing here."
    ),
    "opentelemetry.instrumentation.openai_v2": _switched("OpenTelemetry openai-v2", {_CAPTURE: "true"}, _NEEDS_LOGS),
    "opentelemetry.instrumentation.openai_agents": _switched(
        "OpenTelemetry openai-agents-v2", _SPAN_ONLY | {"OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA": "true"}
    ),
    "opentelemetry.instrumentation.botocore": _switched("OpenTelemetry botocore", {_CAPTURE: "true"}, _NEEDS_LOGS),
    "opentelemetry.instrumentation.google_genai": _switched(
        "OpenTelemetry google-genai", _LATEST | _SPAN_ONLY, "The value true captures nothing here."
    ),
    **dict.fromkeys(("openinference.", "@arizeai/openinference"), _OPENINFERENCE),
    **dict.fromkeys(("traceloop.", "@traceloop/"), _OPENLLMETRY),
    "com.anthropic.sdk": _switched("Anthropic's client", {"ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": "content"}),
    "langsmith": _switched(
        "LangSmith",
        {"LANGSMITH_HIDE_INPUTS": "false", "LANGSMITH_HIDE_OUTPUTS": "false"},
        "Pass no hide_inputs or hide_outputs to its Client.",
    ),
    "langfuse": _switched(
        "Langfuse",
        {"LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED": "true"},
        "Pass no mask function to Langfuse() that replaces whole values.",
    ),
    "openlit": _switched(
        "OpenLIT",
        {_CAPTURE: "true"},
        "SPAN_ONLY switches its content off. Don't pass capture_message_content=False to openlit.init().",
    ),
    "litellm": _LITELLM,
    "logfire": Emitter("Logfire", "It has no content switch. Check its scrubbing options and the span processors."),
    "mlflow": Emitter("MLflow", "It has no content switch. Check the span_processors of mlflow.tracing.configure()."),
    "pydantic-ai": Emitter("Pydantic AI", "Pass include_content=True to InstrumentationSettings."),
    "strands.": _STRANDS,
    "agent_framework": _switched("Microsoft Agent Framework", {"ENABLE_SENSITIVE_DATA": "true"}),
    "semantic_kernel": _switched(
        "Semantic Kernel",
        {"SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE": "true"},
        "Its messages are Python log records: give the logger semantic_kernel an OpenTelemetry handler at level INFO, "
        "and export logs to the bridge too.",
    ),
    "gcp.vertex.agent": _switched(
        "Google ADK", _LATEST | _SPAN_ONLY | {"ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "true"}
    ),
    "agentops": _switched(
        "AgentOps",
        {"TRACELOOP_TRACE_CONTENT": "true"},
        "Pass no capture_request=False or capture_response=False to its decorators.",
    ),
    "autogen-core": Emitter(
        "AutoGen", "Its own spans never hold content. Add openinference-instrumentation-autogen-agentchat."
    ),
    "genkit": Emitter("Genkit", "It has no content switch. Check the span processors of its telemetry configuration."),
    "haystack": _switched("Haystack", {"HAYSTACK_CONTENT_TRACING_ENABLED": "true"}),
    "lmnr.": _switched("Laminar", {"LMNR_TRACE_CONTENT": "true"}, "Pass no ignore_input or ignore_output to @observe."),
    "opentelemetry.instrumentation.ag2": Emitter("AG2", "Pass capture_content=True to its TelemetryMiddleware."),
    "any_agent": Emitter(
        "any-agent", "It has no content switch, and sends the input of a run's first model call only."
    ),
    "langtrace": _switched(
        "Langtrace",
        {"TRACE_PROMPT_COMPLETION_DATA": "true"},
        "Even then it leaves out the calls of a reply that is streamed or has text.",
    ),
    "livekit-agents": _switched(
        "LiveKit Agents",
        _SPAN_ONLY | {"LIVEKIT_TELEMETRY_ALLOW_PII": "true"},
        "Pass no allow_pii=False to set_tracer_provider().",
    ),
    "monocle": Emitter("Monocle", "It has no content switch. Check the span_obfuscators of setup_monocle_telemetry()."),
    "pipecat": Emitter("Pipecat", "It has no content switch. Its spans leave out the calls of a reply."),
    "traceai_": _switched(
        "traceAI",
        {f"FI_HIDE_{what}": "false" for what in _HIDDEN[:6]},
        "A TraceConfig in its code overrides these, so take its hide_ options out.",
    ),
    "@mastra/": Emitter("Mastra", "Take hideInput and hideOutput out of each call's tracingOptions."),
    "org.springframework": Emitter(
        "Spring AI",
        "Set spring.ai.tools.observations.include-content=true for its tools' content. Its model spans never hold "
        "messages: record those with otel-bridge run --record-model.",
    ),
}
_BY_WHOLE_SCOPE: Mapping[str, Emitter] = {
    "langgraph": Emitter("LangGraphObserver", "Give it the graph's input with observe_input()."),
    "codex": Emitter("Codex app-server", "Give observe_codex_notification every message of the turn, from its start."),
    "ai": _VERCEL,
    "gen_ai": _VERCEL,
    "openai-agents": _switched(
        "OpenAI Agents SDK",
        {"OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA": "true"},
        "Leave RunConfig.trace_include_sensitive_data true.",
    ),
}
# For a tracer of the application's own, which hides who wrote on it; and for the coding agents.
_BY_DIALECT: Mapping[str, Emitter] = {
    "openinference": _OPENINFERENCE,
    "traceloop": _OPENLLMETRY,
    "litellm": _LITELLM,
    "vercel": _VERCEL,
    "adk": _BY_SCOPE["gcp.vertex.agent"],
    "genai-events": _switched("GenAI conventions up to 1.36", {_CAPTURE: "true"}, _NEEDS_LOGS),
    **{
        dialect: _BY_SCOPE[dialect] for dialect in ("agentops", "genkit", "haystack", "langfuse", "langsmith", "mlflow")
    },
    "laminar": _BY_SCOPE["lmnr."],
    "spring-ai": _BY_SCOPE["org.springframework"],
    "claude-code": _CLAUDE_CODE,
    "codex-cli": _CODEX,
    "gemini-cli": _gemini_cli_or_fork("Gemini CLI", "GEMINI", "TRACES_ENABLED"),
    "qwen-code": _gemini_cli_or_fork("Qwen Code", "QWEN", "INCLUDE_SENSITIVE_SPAN_ATTRIBUTES"),
    "opencode": _OPENCODE,
}
EMITTERS: tuple[Emitter, ...] = tuple(
    {emitter.name: emitter for emitter in (*_BY_SCOPE.values(), *_BY_DIALECT.values(), _UNKNOWN)}.values()
)

# Each of these has an instrumentor for many libraries, and its scope says which.
_FAMILIES = ("OpenInference", "OpenLLMetry", "OpenLIT", "OpenTelemetry GenAI")
_LIBRARY = re.compile(r"[\w@/]+[./-]instrumentation[.-](?:genai\.)?([\w-]+)")
# OpenLLMetry's packages are named like OpenTelemetry's own, whose versions are betas.
_OPENLLMETRY_VERSION = re.compile(r"0\.\d+\.\d+")


def identify(scope: str, version: str, dialect: str) -> Emitter:
    """The emitter of a step, from its instrumentation scope and the dialect that read it."""
    if scope.startswith("opentelemetry.instrumentation.") and _OPENLLMETRY_VERSION.fullmatch(version):
        emitter: Emitter | None = _OPENLLMETRY
    else:
        known = (emitter for start, emitter in _BY_SCOPE.items() if scope.startswith(start))
        emitter = _BY_WHOLE_SCOPE.get(scope) or next(known, None)
    if emitter is None:
        emitter = _BY_DIALECT.get(dialect, _UNKNOWN)
        is_anonymous = emitter is _UNKNOWN or dialect == "genai-events"
        return replace(emitter, name=scope or "An unnamed emitter") if is_anonymous else emitter
    library = emitter.name in _FAMILIES and _LIBRARY.match(scope)
    return replace(emitter, name=f"{emitter.name} ({library[1]})") if library else emitter


def capture_environment() -> dict[str, str]:
    """The variables that switch content on in as many emitters as one environment can.

    OpenLIT, botocore and openai-v2 before 2.4 want `true` where the rest want SPAN_ONLY, so a value that the user set
    for that variable should be left as it is.
    """
    environment = {variable: value for emitter in EMITTERS for variable, value in emitter.environment.items()}
    return environment | _SPAN_ONLY
