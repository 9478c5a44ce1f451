"""The store as the rest of the bridge uses it."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from hashlib import blake2s
from pathlib import Path
from typing import TYPE_CHECKING

from otel_bridge.display.figures import was_cut
from otel_bridge.errors import StoreError
from otel_bridge.private_files import make_private_folder
from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS, DEFAULT_SOURCE, Run
from otel_bridge.processors.model.contract import CONTRACT_LIMITS, Limits
from otel_bridge.processors.model.ids import as_run_id
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Loss, Note, notice
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.run_filter import RunFilter, RunTotals
from otel_bridge.questions.summary import Summary
from otel_bridge.store import sealing
from otel_bridge.store.database import FILE_NAME
from otel_bridge.store.deleting import delete_runs
from otel_bridge.store.evidence_reader import EvidenceReader
from otel_bridge.store.learned import Learned
from otel_bridge.store.listing import MAX_PAGE, Listing, Page
from otel_bridge.store.loading import StoredRun
from otel_bridge.store.opening import Location, open_database
from otel_bridge.store.outbox import Outbox, Outgoing
from otel_bridge.store.retention import RetentionPass
from otel_bridge.store.scoping import now_ms
from otel_bridge.store.sealing import DocumentAndReport
from otel_bridge.store.sign_outs import SignOuts
from otel_bridge.store.sqlite import Sqlite
from otel_bridge.store.suggestions import suggestions_of
from otel_bridge.store.summaries import listed_of
from otel_bridge.store.tables import State
from otel_bridge.store.tidying import Tidier
from otel_bridge.store.watching import OnChange, Watcher
from otel_bridge.store.writing import Reservation, Writer

if TYPE_CHECKING:
    from otel_bridge.processors.masking.batches import Batch

_log = logging.getLogger(__name__)
_EVERY_RUN = RunFilter()
_DELETED_AT_ONCE = 100
_STANDING = "SELECT state, version FROM runs JOIN scopes ON scopes.id = scope WHERE run_id = ?"
_EARLIER_TURNS = """SELECT earlier.run_id FROM runs JOIN runs AS earlier ON earlier.session = runs.session
    WHERE runs.run_id = ? AND earlier.id < runs.id AND earlier.state != 'deleted' ORDER BY earlier.id"""


class Store:
    """Thread-safe, and safe beside other processes. Any method may raise StoreUnavailableError.

    A run is found by its id, or by the name that its telemetry gave it.
    """

    def __init__(self, location: Location, *, read_only: bool = False) -> None:
        """Opens the store in a data directory, at a PostgreSQL URL, or for None in memory. An older one is migrated.

        With `read_only` it takes no write lock, and works in a folder that can't be written to.
        """
        with ExitStack() as resources:
            # Every redactor that writes here must use the key, so that equal secrets get equal fingerprints.
            self.database, self.key = open_database(location, resources, read_only=read_only)
            database, self._learned = self.database, Learned(self.key)
            self.outbox, self.sign_outs = Outbox(database, self._learned), SignOuts(database)
            self._writer, self._reader = Writer(database, self._learned), EvidenceReader(database, self._learned)
            self._listing = Listing(database, self.key, self._evidence_to_list, read_only=read_only)
            self._tidier, self._watcher = Tidier(database, self._learned), Watcher(database)
            resources.callback(self._tidier.close)
            resources.callback(self._watcher.close)
            if not read_only:
                self._tidier.wake_if_needed()
                # A crash may have come between a sweep and the emptying of the log.
                if isinstance(database, Sqlite) and database.had_log:
                    self._tidier.note_old_rows()
                    self._tidier.wake()
            self._resources = resources.pop_all()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Finishes the sweeps that its writes left."""
        self._resources.close()

    def write(self, batches: Sequence["Batch"], outgoing: Sequence[Outgoing] = ()) -> None:
        """Durable once it returns. From then on, no read shows a copy of a secret that it brought."""
        self._write(batches, outgoing, None)

    def reserve(self, run_id: str, owner: str, opening: Sequence["Batch"] = (), *, session: str = "") -> bool:
        """Takes an id for a run that `owner` is about to start, with its first steps. False if it was ever used.

        The runs of one session share their secrets.
        """
        hashed = blake2s(session.encode(errors="surrogatepass"), key=self.key, digest_size=16).hexdigest()
        return self._write(opening, (), Reservation(run_id, owner, f"session {hashed}" if session else None))

    def _write(self, batches: Sequence["Batch"], outgoing: Sequence[Outgoing], reservation: Reservation | None) -> bool:
        is_stored, leaves_work = self._writer.write(batches, outgoing, reservation)
        if leaves_work:
            self._tidier.wake()
        return is_stored

    def earlier_turns(self, run_id: str) -> list[str]:
        """The earlier runs of its session that still have their evidence, oldest first."""
        with self.database.read(snapshot=False) as connection:
            return connection.column(_EARLIER_TURNS, run_id)

    def unsealed(self) -> dict[str, str]:
        """The owner of each run that was reserved and not yet sealed."""
        with self.database.read(snapshot=False) as connection:
            return dict(connection.rows("SELECT run_id, owner FROM runs WHERE state = 'running'"))

    def seal(
        self,
        run_id: str,
        *,
        source: str = DEFAULT_SOURCE,
        channels: Sequence[str] = DEFAULT_CHANNELS,
        limits: Limits = CONTRACT_LIMITS,
    ) -> None:
        """Fixes the run's document as it is now. Does nothing to a run that is sealed already, or has no steps."""
        stored = self.stored(run_id)
        if not stored or stored.head.state is State.SEALED or not (run := stored.assemble(source, channels, limits)):
            return
        seal = sealing.seal_of(stored, run, source)
        evidence = Evidence(run.document, run.report | sealing.SEALED, events=run.events)
        listed = listed_of(evidence, stored.head.first_arrival_ms)
        with self.database.write() as connection:
            leaves_sweep = sealing.add_seal(connection, self._learned, stored, seal, listed)
        if leaves_sweep:
            self._tidier.wake()

    def export_sealed(self, write: Callable[[str, bytes], None]) -> None:
        """Gives `write` the id and document of each sealed run that is new, or newly masked, since it last had it."""
        unexported = "SELECT run_id, document FROM seals WHERE exported = ? LIMIT 1"
        while True:
            with self.database.read(snapshot=False) as connection:
                if not (row := connection.row(unexported, False)):
                    return
            run_id, stored = row
            if document := self.document(run_id):
                write(run_id, document)
            # A sweep that came meanwhile leaves it unexported.
            with self.database.write() as connection:
                connection.execute("UPDATE seals SET exported = (document = ?) WHERE run_id = ?", stored, run_id)

    def standing(self, run_id: str) -> tuple[State | None, int]:
        """Its state, and a number that grows with each change that may be its. (None, 0) if there is no such run."""
        with self.database.read(snapshot=False) as connection:
            row = connection.row(_STANDING, as_run_id(run_id))
        return (State(row[0]), row[1]) if row else (None, 0)

    def version(self, run_id: str) -> int:
        return self.standing(run_id)[1]

    def watching(self, run_id: str, on_change: OnChange) -> AbstractContextManager[None]:
        """Within the block, `on_change` is called when any process changes the run: on another thread."""
        return self._watcher.watching(as_run_id(run_id), on_change)

    def stored(self, run_id: str) -> StoredRun | None:
        """All its steps, late ones too, not yet assembled."""
        return self._reader.stored(run_id)

    def run(self, run_id: str, *, late: bool = False) -> Run | None:
        """Assembled now. A sealed run has the steps that it was sealed with, and with `late` the others too."""
        return self._reader.run(run_id, late=late)

    def document(self, run_id: str) -> bytes | None:
        """The evidence document, as JSON."""
        return self._reader.document(run_id)

    def quick_document(self, run_id: str) -> bytes | None:
        """As `document`, but None too where that might take over a few milliseconds. An event loop may call it."""
        return self._reader.quick_document(run_id)

    def report(self, run_id: str) -> dict[str, Json] | None:
        return found[1] if (found := self.read(run_id)) else None

    def read(self, run_id: str) -> DocumentAndReport | None:
        """The evidence document and the capture report."""
        return self._reader.evidence(run_id)

    def list_runs(self, wanted: RunFilter = _EVERY_RUN, *, cursor: int | None = None, limit: int = 50) -> Page:
        """Newest first, by first arrival."""
        return self._listing.page(wanted, cursor, limit)

    def each_run(self, wanted: RunFilter = _EVERY_RUN, *, at_once: int = MAX_PAGE) -> Iterator[Summary]:
        """As `list_runs`, through all pages."""
        return (summary for _, summary in self._listing.matches(wanted, None, at_once))

    def totals(self, wanted: RunFilter = _EVERY_RUN) -> RunTotals:
        """With a text or a value, it assembles every run that holds it."""
        return self._listing.totals(wanted)

    def count_unjudged(self, wanted: RunFilter) -> int:
        return self._listing.unjudged(wanted)

    def suggestions(self) -> dict[str, list[str]]:
        """For each filter that takes names, the 200 that were used last. It goes through all runs."""
        return suggestions_of(self.database, self.list_runs().runs)

    def refresh_summaries(self, limit: int, quiet_seconds: float = 0) -> int:
        """Summarises some changed runs ahead of the next listing, but none still arriving. 0 if none is left."""
        return self._listing.refresh(limit, round(quiet_seconds * 1000))

    def delete(self, run_id: str) -> bool:
        """With its part of the outbox. False if there is no such run. Raises StoreError if a Target is running it."""
        if not ((stored := self.stored(run_id)) and (stored.steps or stored.head.state is not State.LIVE)):
            return False
        return bool(self._delete([stored.head.run_id], keep_outbox=False))

    def keep_newest(self, count: int) -> None:
        """Deletes the sealed runs but the newest. Their ids stay used."""
        with self.database.read(snapshot=False) as connection:
            run_ids = connection.column("SELECT run_id FROM runs WHERE state = 'sealed' ORDER BY id DESC")[count:]
        for start in range(0, len(run_ids), _DELETED_AT_ONCE):
            self._delete(run_ids[start : start + _DELETED_AT_ONCE], keep_outbox=True)

    def _delete(self, run_ids: Collection[str], *, keep_outbox: bool) -> set[str]:
        with self.database.write() as connection:
            deleted = delete_runs(connection, run_ids, keep_outbox=keep_outbox)
        self._tidier.wipe()
        return deleted.run_ids

    def retain(self, max_age_seconds: float | None, max_bytes: int | None) -> int:
        """Deletes the oldest runs until the rest are within both limits, and says how many. The outbox stays."""
        cutoff_ms = now_ms() - max_age_seconds * 1000 if max_age_seconds else 0
        if deleted := RetentionPass(self.database, cutoff_ms, max_bytes).apply(self._tidier.note_old_rows):
            self._tidier.wipe()
        return deleted

    def resume_sweeps(self) -> None:
        """Takes up, in the background, what another process left undone."""
        self._tidier.wake_if_needed()

    def settle(self) -> None:
        """Does now what writes have left for the background."""
        self._tidier.settle()

    def back_up(self, folder: Path) -> None:
        """Makes a data directory with one moment of a SQLite store, which may be in use."""
        if not isinstance(self.database, Sqlite):
            raise StoreError("back a PostgreSQL store up with pg_dump")
        make_private_folder(folder)
        self.database.back_up(folder / FILE_NAME)
        # Opening it takes up its sweeps, and closing it finishes them.
        Store(folder).close()

    def _evidence_to_list(self, run_id: str) -> Evidence | None:
        try:
            found = self.read(run_id)
            uncut = self.run(run_id) if found and was_cut(found[1]) else None
        except StoreError:
            raise
        except Exception as error:
            # One run must not take the list down, nor vanish from it.
            _log.error("could not assemble %s: %s", run_id, type(error).__name__)
            unreadable = Run(run_id, [notice(Note(Loss.REFUSED, "unreadable"))])
            return Evidence(unreadable.document, unreadable.report)
        return Evidence(*found, events=uncut.events if uncut else None) if found else None
