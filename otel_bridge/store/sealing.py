"""Sealed runs. Later records change nothing in a sealed document, but to mask a newly known secret."""

from collections.abc import Callable, Sequence

import msgspec
from sqlalchemy import Connection, select

from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.assembly.events import renumber
from otel_bridge.processors.assembly.fitting import fit
from otel_bridge.processors.assembly.tree import distinct
from otel_bridge.processors.masking.masker import sweep_data
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.report.findings import late_records
from otel_bridge.redaction import Sweeper
from otel_bridge.store.chunks import zstd
from otel_bridge.store.loading import StoredRun
from otel_bridge.store.tables import State, runs, seals


def _packed(value: Json) -> bytes:
    return zstd.compress(msgspec.json.encode(value))


def _unpacked(blob: bytes) -> Json:
    return msgspec.json.decode(zstd.decompress(blob))


def seal(connection: Connection, stored: StoredRun, run: Run, source: str) -> None:
    row = {"run_id": run.run_id, "last_chunk": stored.last_chunk, "source": source, "exported": False}
    packed = {"document": _packed(run.document), "report": _packed(run.report | {"sealed": True, "ended": True})}
    connection.execute(seals.insert(), row | packed)
    sealed = runs.update().where(runs.c.run_id == run.run_id)
    connection.execute(sealed.values(state=State.SEALED.value, version=runs.c.version + 1))


def sealed_document(connection: Connection, run_id: str) -> bytes | None:
    blob = connection.scalar(select(seals.c.document).where(seals.c.run_id == run_id))
    return blob and zstd.decompress(blob)


def export_sealed(connection: Connection, write: Callable[[str, bytes], None], limit: int) -> None:
    """Hands over documents that are new or newly masked. Under the write lock, so that none is masked meanwhile."""
    for run_id in unexported(connection, limit):
        write(run_id, sealed_document(connection, run_id) or b"")
        connection.execute(seals.update().where(seals.c.run_id == run_id), {"exported": True})


def unexported(connection: Connection, limit: int) -> Sequence[str]:
    return connection.scalars(select(seals.c.run_id).where(seals.c.exported.is_(False)).limit(limit)).all()


def as_sealed(connection: Connection, stored: StoredRun, *, late: bool) -> Run | None:
    """The run from the steps that it was sealed with, or with the late ones too."""
    seal = connection.execute(select(seals.c.last_chunk, seals.c.source).where(seals.c.run_id == stored.run_id)).first()
    return stored.assemble(None if late else seal.last_chunk, seal.source) if seal else None


def sealed_report(connection: Connection, stored: StoredRun) -> dict[str, Json] | None:
    query = select(seals.c.last_chunk, seals.c.report).where(seals.c.run_id == stored.run_id)
    if not (seal := connection.execute(query).first()):
        return None
    report: dict[str, Json] = _unpacked(seal.report)
    if stored.last_chunk > seal.last_chunk and (
        late := len(distinct(stored.steps()[0])) - len(distinct(stored.steps(seal.last_chunk)[0]))
    ):
        finding = late_records(stored.run_id, late)
        report["losses"]["late_records"] = late
        report["findings"].append(finding.as_json())
        report["warning"] = f"{report['warning'] or ''} {finding.message}".strip()
    return report


def sweep_sealed(connection: Connection, run_id: str, sweeper: Sweeper) -> bool:
    """Returns whether anything was masked."""
    if not (
        seal := connection.execute(select(seals.c.document, seals.c.report).where(seals.c.run_id == run_id)).first()
    ):
        return False
    document, report = _unpacked(seal.document), _unpacked(seal.report)
    events = [event | {"data": sweep_data(event["data"], sweeper)} for event in document["events"]]
    swept_report = report | {key: sweeper.value(report[key]) for key in ("findings", "warning", "timeline")}
    if events == document["events"] and swept_report == report:
        return False
    # A placeholder can be longer than what it replaces.
    document["events"] = renumber(fit(events, len(msgspec.json.encode(events))).events, run_id)
    packed = {"document": _packed(document), "report": _packed(swept_report), "exported": False}
    connection.execute(seals.update().where(seals.c.run_id == run_id), packed)
    return True
