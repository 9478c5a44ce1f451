"""One module a dialect. To add one, write the module and list it in DIALECTS.

A dialect has:

    NAME     its name in reports
    MARKERS  attribute keys, event names and scope names, any one of which says that a record may be in it
    read(record, step, histories)
             fills in what the step still lacks, and leaves alone what an earlier dialect found
    PREFIXES optional, and only saves time: `read` does nothing for a span that has no events, and no key that starts
             with one of these

What no dialect takes is kept as the record's remainder, so a dialect also says which keys need no keeping:

    READS       for each kind of step, the keys whose whole content `read` takes
    NO_CONTENT  the keys that hold only settings, ids and counts, on any kind of step

Both are optional, and hold patterns in which `*` stands for any text. An attribute of a span event has the key
`EVENT NAME/KEY`, and a log's body the key `(body)`. A key that is listed in neither costs time and loses nothing.
Where a key of READS turns out to hold something unknown, `step.note(Loss.UNKNOWN_DIALECT, key)` hands it back.

Dialects mix within a span, so each one whose marker is present reads it, in the order listed. A reader sets
`step.kind` only for a real model call, tool call or agent; it reports what is absent and never makes it up.
Items are raw here, and redacted afterwards.
"""

from collections.abc import Hashable
from typing import Protocol

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Step
from otel_bridge.processors.reading.dialects import (
    adk,
    adk_flow,
    ag2,
    agentops,
    anthropic_client,
    any_agent,
    borrowed,
    exceptions,
    genai,
    genai_events,
    genai_prompts,
    genkit,
    google_genai,
    haystack,
    laminar,
    langfuse,
    langgraph_runs,
    langsmith,
    litellm,
    livekit,
    logfire,
    mastra,
    mlflow,
    monocle,
    openai_agents_v2,
    openinference,
    openlit,
    pipecat,
    semantic_kernel,
    spring_ai,
    strands,
    traceai,
    traceloop,
    traceloop_langchain_js,
    vercel,
)
from otel_bridge.processors.reading.payloads import Histories


class Dialect(Hashable, Protocol):
    NAME: str
    MARKERS: frozenset[str]

    def read(self, record: Record, step: Step, histories: Histories) -> None: ...


DIALECTS: tuple[Dialect, ...] = (
    # These know what their spans are, and how their values are wrapped.
    *(openinference, langsmith, langfuse, mlflow, vercel, strands, adk, traceloop),
    *(ag2, agentops, any_agent, genkit, haystack, laminar, livekit, monocle, pipecat, spring_ai, traceai),
    *(genai, genai_events),
    # These add to what the conventions gave.
    *(litellm, logfire, semantic_kernel, openai_agents_v2, anthropic_client),
    *(adk_flow, google_genai, langgraph_runs, mastra, traceloop_langchain_js),
    *(genai_prompts, openlit, borrowed, exceptions),
)
# Their keys hold numbers, so a span that lost attributes may have no marker. They read what only looks like GenAI.
NUMBERED_DIALECTS: tuple[Dialect, ...] = (openinference, genai_prompts)
