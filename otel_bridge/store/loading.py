"""Loads a run's steps and assembles them."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS, DEFAULT_SOURCE, Run, split_runs
from otel_bridge.processors.model.steps import Step
from otel_bridge.store import chunks
from otel_bridge.store.tables import State, links, runs
from otel_bridge.store.tables import chunks as chunk_rows

# One statement, so that it sees one moment.
_ROWS = (
    select(runs.c.state, runs.c.version, chunk_rows.c.id, chunk_rows.c.trace, chunk_rows.c.body)
    .select_from(
        runs.outerjoin(links, links.c.run_id == runs.c.run_id).outerjoin(
            chunk_rows, chunk_rows.c.trace == links.c.trace
        )
    )
    .where(runs.c.run_id == bindparam("run_id"))
)


@dataclass(frozen=True, repr=False)
class StoredRun:
    run_id: str
    state: State
    version: int
    # The id, trace and body of each chunk, in order.
    rows: list[tuple[int, str, bytes]]

    @property
    def last_chunk(self) -> int:
        return self.rows[-1][0] if self.rows else 0

    def steps(self, last_chunk: int | None = None) -> tuple[list[Step], list[Step]]:
        """Its own steps, and the GenAI steps in its traces that name no run."""
        traces: dict[str, list[bytes]] = {}
        for chunk_id, trace, body in self.rows:
            if last_chunk is None or chunk_id <= last_chunk:
                traces.setdefault(trace, []).append(body)
        own, strays = split_runs(map(chunks.unpack, traces.values()))
        return own.get(self.run_id, []), strays.get(self.run_id, [])

    def assemble(
        self, last_chunk: int | None = None, source: str = DEFAULT_SOURCE, channels: tuple[str, ...] = DEFAULT_CHANNELS
    ) -> Run | None:
        """None where all its steps have turned out to be another run's."""
        steps, strays = self.steps(last_chunk)
        return Run(self.run_id, steps, strays=strays, source=source, channels=channels) if steps else None


def load(connection: Connection, run_id: str) -> StoredRun | None:
    if not (rows := connection.execute(_ROWS, {"run_id": run_id}).all()):
        return None
    found = sorted((chunk_id, trace, body) for _, _, chunk_id, trace, body in rows if chunk_id is not None)
    return StoredRun(run_id, State(rows[0][0]), rows[0][1], found)
