"""Names the exporters on a provider that get content as the agent made it.

The SDK has no public way to list a provider's processors, so this reads its private fields. Where they are not
there, or a processor holds its exporter in a way of its own, nothing can be told and nothing is named.
"""

from functools import reduce

from otel_bridge.processors.inprocess.exporters import RedactingLogExporter, RedactingSpanExporter
from otel_bridge.processors.model.steps import Loss, Note, Step, notice
from otel_bridge.processors.reading.reader import TraceReader

_EXPORTER_FIELDS = ("_batch_processor._exporter", "span_exporter", "_exporter")


def _field(thing: object, path: str) -> object:
    return reduce(lambda inner, name: getattr(inner, name, None), path.split("."), thing)


def _raw_exporters(processors: object) -> list[str]:
    names = []
    for processor in processors if isinstance(processors, tuple) else ():
        exporters = (_field(processor, path) for path in _EXPORTER_FIELDS)
        exporter = next((exporter for exporter in exporters if exporter is not None), None)
        if exporter is None:
            names += _raw_exporters(_field(processor, "_span_processors"))
        elif not isinstance(exporter, RedactingSpanExporter | RedactingLogExporter):
            names.append(type(exporter).__name__)
    return names


def _notices(processors: object) -> list[Step]:
    notes = [Note(Loss.RAW_EXPORTER, name) for name in _raw_exporters(processors)]
    return [notice(*notes, time_ns=0)] if notes else []


def read_span_exporters(started_span: object, reader: TraceReader) -> list[Step]:
    return _notices(_field(started_span, "_span_processor._span_processors"))


def read_log_exporters(provider: object, reader: TraceReader) -> list[Step]:
    return _notices(_field(provider, "_multi_log_record_processor._log_record_processors"))
