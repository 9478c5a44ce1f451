"""Names the exporters on a provider that get content as the agent made it.

The SDK has no public way to list a provider's processors, so this reads its private fields. Where they are not
there, or a processor holds its exporter in a way of its own, nothing can be told and nothing is named.
"""

from functools import reduce

from otel_bridge.processors.inprocess.exporters import RedactingLogExporter, RedactingSpanExporter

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


def raw_span_exporters(started_span: object) -> list[str]:
    return _raw_exporters(_field(started_span, "_span_processor._span_processors"))


def raw_log_exporters(provider: object) -> list[str]:
    return _raw_exporters(_field(provider, "_multi_log_record_processor._log_record_processors"))
