"""One dialect's content keys on another's model span, without the key that says which dialect they are in."""

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step, is_captured
from otel_bridge.processors.reading.dialects import genai, langfuse, openinference, openinference_calls
from otel_bridge.processors.reading.dialects.filling import fill_request, fill_response, is_whole
from otel_bridge.processors.reading.payloads import Histories, read_request, read_response

NAME = "borrowed"
MARKERS = genai.MARKERS
# The key whose presence means that the dialect has read the span itself, its request's and its response's.
_KEYS = (
    (openinference.KIND, openinference_calls.INPUT, openinference_calls.OUTPUT),
    ("langfuse.observation.type", langfuse.INPUT, langfuse.OUTPUT),
    ("traceloop.span.kind", "traceloop.entity.input", "traceloop.entity.output"),
    ("mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"),
    ("ai.operationId", "ai.prompt.messages", "ai.response.text"),
)
PREFIXES = ("llm.", *(key for _, *keys in _KEYS for key in keys))


def read(record: Record, step: Step, histories: Histories) -> None:
    if step.kind is not Kind.MODEL or is_whole(step):
        return
    attributes = record.attributes
    if openinference.MARKERS.isdisjoint(attributes):
        openinference_calls.read_history(record, step, histories)
    for marker, asked, answered in _KEYS:
        if marker in attributes:
            continue
        if asked in attributes and read_request(request := decoded(attributes[asked])):
            # Bare text may be any part of the request.
            step.is_inferred |= isinstance(request, str) and not any(map(is_captured, step.input))
            fill_request(step, request, asked)
        if answered in attributes and not any(map(is_captured, step.output)):
            # JSON that is no response is what the model wrote.
            response = decoded(attributes[answered])
            fill_response(step, response if read_response(response) else attributes[answered], answered)
