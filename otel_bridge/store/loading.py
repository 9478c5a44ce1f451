"""Loads a run's steps and assembles them. What is loaded shows no copy of a secret whose sweep is still to come."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS, DEFAULT_SOURCE, Run, split_runs
from otel_bridge.processors.model.attribution import default_run
from otel_bridge.processors.model.contract import CONTRACT_LIMITS, Limits
from otel_bridge.processors.model.steps import Loss, Note, Step, notice
from otel_bridge.redaction import Sweeper
from otel_bridge.store.blobs import content_size
from otel_bridge.store.chunks import Unpacker
from otel_bridge.store.database import Row, SqlConnection
from otel_bridge.store.learned import Knowledge, Learned
from otel_bridge.store.recent import Recent
from otel_bridge.store.scoping import SCOPE_COLUMNS, StoredScope
from otel_bridge.store.tables import State

_HEAD = f"SELECT state, first_arrival_ms, {SCOPE_COLUMNS} FROM runs JOIN scopes ON scopes.id = scope WHERE run_id = ?"
_CHUNKS = "SELECT chunks.trace, id, length(digests), body FROM chunks"
_OF_RUN = f"{_CHUNKS} JOIN links ON links.trace = chunks.trace WHERE run_id = ?"
_OF_SMALL_RUN = """SELECT chunks.trace, id, length(digests), CASE WHEN length(body) <= ? THEN body END FROM chunks
    JOIN links ON links.trace = chunks.trace WHERE run_id = ? LIMIT ?"""
# Such a run takes a few milliseconds to assemble.
_SMALL_CHUNKS, _SMALL_BYTES = 16, 24 << 10
# A scope with more members may hold a trace that many runs share.
_FEW_MEMBERS = 8
# In stored bytes. Unpacked, they take about ten times as much.
_REMEMBERED_BYTES = 8 << 20


class Head(NamedTuple):
    """What is known of a run before any of its chunks is read."""

    run_id: str
    state: State
    first_arrival_ms: int
    scope: StoredScope
    knowledge: Knowledge
    # For the secrets that its rows have yet to be swept for.
    pending: Sweeper | None


@dataclass(frozen=True, repr=False)
class StoredTrace:
    key: str
    unpacker: Unpacker
    # Each chunk's id and steps, in order. None where it is damaged.
    chunks: list[tuple[int, list[Step] | None]] = field(default_factory=list)
    size: int = 0

    @property
    def last_chunk(self) -> int:
        return self.chunks[-1][0] if self.chunks else 0

    def extended(self, rows: Sequence[Row]) -> "StoredTrace":
        if not rows:
            return self
        unpacker = self.unpacker.copy()
        more = [(chunk_id, unpacker.steps(body, digests)) for _, chunk_id, digests, body in rows]
        return StoredTrace(self.key, unpacker, self.chunks + more, self.size + sum(len(row[3]) for row in rows))

    def until(self, last_chunk: int) -> "StoredTrace":
        if self.last_chunk <= last_chunk:
            return self
        return StoredTrace(self.key, self.unpacker, [chunk for chunk in self.chunks if chunk[0] <= last_chunk])

    @cached_property
    def steps(self) -> list[Step]:
        return [step for _, steps in self.chunks if steps for step in steps]

    @cached_property
    def by_run(self) -> tuple[dict[str, list[Step]], dict[str, list[Step]]]:
        """The steps of each run, and its strays."""
        return split_runs([self.steps] if self.steps else [])

    @cached_property
    def latest_chunks(self) -> dict[str, int]:
        """For each run, the last chunk that holds a step of it."""
        chunk_of = {id(step): chunk_id for chunk_id, steps in self.chunks if steps for step in steps}
        return {run_id: chunk_of[id(steps[-1])] for run_id, steps in self.by_run[0].items()}


@dataclass(frozen=True, repr=False)
class StoredRun:
    head: Head
    traces: list[StoredTrace]
    # How many damaged rows may have held steps of it.
    damaged: int = 0

    @property
    def last_chunk(self) -> int:
        return max((trace.last_chunk for trace in self.traces), default=0)

    def until(self, last_chunk: int) -> "StoredRun":
        return StoredRun(self.head, [trace.until(last_chunk) for trace in self.traces], self.damaged)

    @cached_property
    def steps(self) -> list[Step]:
        steps = [step for trace in self.traces for step in trace.by_run[0].get(self.head.run_id, ())]
        return [*steps, notice(Note(Loss.DAMAGED, count=self.damaged))] if self.damaged else steps

    @cached_property
    def strays(self) -> list[Step]:
        """The GenAI steps in its traces that name no run."""
        return [step for trace in self.traces for step in trace.by_run[1].get(self.head.run_id, ())]

    def assemble(
        self, source: str = DEFAULT_SOURCE, channels: Sequence[str] = DEFAULT_CHANNELS, limits: Limits = CONTRACT_LIMITS
    ) -> Run | None:
        """None where all its steps have turned out to be another run's."""
        head, steps = self.head, self.steps
        if not steps:
            return None
        if not any(step.start_ns or step.end_ns for step in steps):
            # As when its only export was refused. Dated 1970, it would be hidden by any filter on time.
            steps = [*steps, notice(time_ns=head.first_arrival_ms * 1_000_000)]
        sweeper = head.knowledge.sweeper
        return Run(
            head.run_id, steps, strays=self.strays, source=source, channels=channels, sweeper=sweeper, limits=limits
        )


class Loader:
    """Thread-safe. It remembers the traces that several runs share, so that reading each doesn't unpack them all."""

    def __init__(self, learned: Learned) -> None:
        self._learned = learned
        self._shared: Recent[tuple[StoredScope, StoredTrace]] = Recent(_REMEMBERED_BYTES)

    def head(self, connection: SqlConnection, run_id: str, *, most_secrets: float = math.inf) -> Head | None:
        """None for a run that is unknown or deleted, or has more secrets. `connection` must be a snapshot."""
        if not (row := connection.row(_HEAD, run_id)) or row[0] == State.DELETED.value:
            return None
        if (scope := StoredScope(*row[2:])).secrets > most_secrets:
            return None
        knowledge, pending = self._learned.of(connection, scope), self._learned.pending(connection, scope)
        return Head(run_id, State(row[0]), row[1], scope, knowledge, pending)

    def load(self, connection: SqlConnection, head: Head) -> StoredRun:
        if head.scope.members <= _FEW_MEMBERS or head.pending:
            return self._run_of(connection, head, self._unpacked(connection.rows(_OF_RUN, head.run_id), head.pending))
        return self._run_of(connection, head, self._with_remembered(connection, head))

    def load_if_small(self, connection: SqlConnection, head: Head) -> StoredRun | None:
        rows = connection.rows(_OF_SMALL_RUN, _SMALL_BYTES, head.run_id, _SMALL_CHUNKS + 1)
        if len(rows) > _SMALL_CHUNKS or sum(content_size(row[3] or b"") for row in rows) > _SMALL_BYTES:
            return None
        return self._run_of(connection, head, self._unpacked(rows, head.pending))

    @staticmethod
    def _run_of(connection: SqlConnection, head: Head, traces: list[StoredTrace]) -> StoredRun:
        damaged = sum(trace.unpacker.damaged for trace in traces if _is_hurt_by(connection, head.run_id, trace))
        return StoredRun(head, traces, damaged)

    @staticmethod
    def _unpacked(rows: list[Row], pending: Sweeper | None) -> list[StoredTrace]:
        by_trace: dict[str, list[Row]] = {}
        for row in sorted(rows):
            by_trace.setdefault(row[0], []).append(row)
        return [StoredTrace(key, Unpacker(pending)).extended(of_trace) for key, of_trace in by_trace.items()]

    def _with_remembered(self, connection: SqlConnection, head: Head) -> list[StoredTrace]:
        scope, traces, unknown = head.scope, [], []
        for key in connection.column("SELECT trace FROM links WHERE run_id = ?", head.run_id):
            then, trace = self._shared.get(key) or (StoredScope(), None)
            if not trace or (then.id, then.rewrites) != (scope.id, scope.rewrites) or then.version > scope.version:
                unknown.append(key)
            elif then.version == scope.version:
                traces.append(trace)
            else:
                newer = connection.rows(f"{_CHUNKS} WHERE trace = ? AND id > ? ORDER BY id", key, trace.last_chunk)
                traces.append(trace.extended(newer))
        if unknown:
            traces += self._unpacked(connection.rows(f"{_CHUNKS} WHERE trace IN (?*)", unknown), None)
        for trace in traces:
            if len(trace.by_run[0]) > 1:
                self._shared.put(trace.key, (scope, trace), trace.size)
        return traces


def _is_hurt_by(connection: SqlConnection, run_id: str, trace: StoredTrace) -> bool:
    """Most traces are linked to their default run, which is no run while another can stand for the damage."""
    if not trace.unpacker.damaged:
        return False
    if run_id != default_run(trace.key) or run_id in trace.by_run[0]:
        return True
    return not connection.value("SELECT 1 FROM links WHERE trace = ? AND run_id != ? LIMIT 1", trace.key, run_id)
