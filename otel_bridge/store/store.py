"""The store as the rest of the bridge uses it."""

import logging
import secrets
from collections.abc import Sequence
from pathlib import Path

import msgspec
from sqlalchemy import select

from otel_bridge.errors import StoreError
from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS, DEFAULT_SOURCE, Run
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.model.ids import is_run_id
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Kind, Loss, Note, Step
from otel_bridge.store import deleting, loading, sealing, writing
from otel_bridge.store.database import Database
from otel_bridge.store.listing import Listing, Page, RunFilter, Summary, summarise
from otel_bridge.store.outbox import Outgoing
from otel_bridge.store.tables import State, runs, settings

_log = logging.getLogger(__name__)
_KEY = "fingerprint_key"
_DELETED_AT_ONCE = 100
_EVERY_RUN = RunFilter()


class Store:
    """Thread-safe, and safe beside other processes. Any method may raise StoreUnavailableError."""

    def __init__(self, location: Path | str | None) -> None:
        """Opens and migrates the store in a data directory, at a PostgreSQL URL, or for None in memory."""
        self.database = Database(location)
        self.database.migrate()
        with self.database.write() as connection:
            if (key := connection.scalar(select(settings.c.value).where(settings.c.name == _KEY))) is None:
                connection.execute(settings.insert(), {"name": _KEY, "value": (key := secrets.token_bytes(32))})
        # Every redactor that writes here must use it, so that equal secrets get equal fingerprints.
        self.key: bytes = key
        self._listing = Listing(self.database, self._summary)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.database.truncate_log()
        finally:
            self.database.close()

    def write(self, batches: Sequence[Batch], outgoing: Sequence[Outgoing] = ()) -> None:
        """Durable once it returns."""
        drafts = writing.drafts_of(batches)
        if len(drafts) > 1:
            with self.database.read() as connection:
                writing.pack_ahead(connection, drafts)
        with self.database.write() as connection:
            rewritten = writing.write_drafts(connection, drafts, self.key)
            if outgoing:
                writing.write_outgoing(connection, outgoing, self.key)
        self.database.truncate_log(rewritten=rewritten)

    def reserve(self, run_id: str, owner: str, opening: Sequence[Batch] = ()) -> bool:
        """Takes an id for a run that `owner` is about to start, with its first steps. False if it was ever used."""
        with self.database.write() as connection:
            if writing.secrets_of(connection, [run_id]):
                return False
            connection.execute(
                runs.insert(), writing.new_run(run_id, writing.now_ms(), State.RUNNING) | {"owner": owner}
            )
            writing.write_drafts(connection, writing.drafts_of(opening), self.key)
        return True

    def unsealed(self) -> dict[str, str]:
        """The owner of each run that was reserved and not yet sealed."""
        query = select(runs.c.run_id, runs.c.owner).where(runs.c.state == State.RUNNING.value)
        with self.database.read() as connection:
            return {row.run_id: row.owner for row in connection.execute(query)}

    def seal(self, run_id: str, *, source: str = DEFAULT_SOURCE, channels: Sequence[str] = DEFAULT_CHANNELS) -> None:
        """Fixes the run's document as it is now. Does nothing to a run that is sealed already, or has no steps."""
        with self.database.write() as connection:
            stored = loading.load(connection, run_id)
            if stored and stored.state is not State.SEALED and (run := stored.assemble(None, source, tuple(channels))):
                sealing.seal(connection, stored, run, source)

    def keep_newest(self, count: int) -> None:
        """Deletes the sealed runs but the newest. Their ids stay used."""
        older = select(runs.c.run_id).where(runs.c.state == State.SEALED.value).order_by(runs.c.id.desc()).offset(count)
        with self.database.read() as connection:
            run_ids = connection.scalars(older).all()
        for run_id in run_ids:
            self.delete(run_id)

    def is_deleted(self, run_id: str) -> bool:
        with self.database.read() as connection:
            return bool(connection.scalar(select(runs.c.state).where(runs.c.run_id == run_id)) == State.DELETED.value)

    def version(self, run_id: str) -> int:
        """A number that grows with each change to the run; 0 if there is no such run. Cheap enough to poll."""
        with self.database.read() as connection:
            return connection.scalar(select(runs.c.version).where(runs.c.run_id == run_id)) or 0

    def run(self, run_id: str, *, late: bool = False) -> Run | None:
        """Assembled now. A sealed run has the steps that it was sealed with, and with `late` the others too."""
        if not (stored := self._load(run_id)):
            return None
        if stored.state is not State.SEALED:
            return stored.assemble()
        with self.database.read() as connection:
            return sealing.as_sealed(connection, stored, late=late)

    def document(self, run_id: str) -> bytes | None:
        """The evidence document, as JSON."""
        if not (stored := self._load(run_id)):
            return None
        if stored.state is not State.SEALED:
            return msgspec.json.encode(run.document) if (run := stored.assemble()) else None
        with self.database.read() as connection:
            return sealing.sealed_document(connection, run_id)

    def report(self, run_id: str) -> dict[str, Json] | None:
        return found[1] if (found := self.read(run_id)) else None

    def read(self, run_id: str) -> tuple[dict[str, Json], dict[str, Json]] | None:
        """The evidence document and the capture report."""
        if not (stored := self._load(run_id)):
            return None
        if stored.state is not State.SEALED:
            run = stored.assemble()
            running = {"ended": False} if stored.state is State.RUNNING else {}
            return (run.document, run.report | running) if run else None
        with self.database.read() as connection:
            document, report = sealing.sealed_document(connection, run_id), sealing.sealed_report(connection, stored)
        return (msgspec.json.decode(document), report) if document and report else None

    def list_runs(self, wanted: RunFilter = _EVERY_RUN, *, cursor: int | None = None, limit: int = 50) -> Page:
        """Newest first, by first arrival."""
        return self._listing.page(wanted, cursor, limit)

    def refresh_summaries(self, limit: int, quiet_seconds: float = 0) -> int:
        """Summarises changed runs ahead of the next listing, but not those that are still arriving. Says how many."""
        return self._listing.refresh(limit, writing.now_ms() - round(quiet_seconds * 1000))

    def delete(self, run_id: str) -> bool:
        """False if there is no such run. Raises StoreError for one that a Target is still running."""
        with self.database.write() as connection:
            stored = loading.load(connection, run_id) if is_run_id(run_id) else None
            if not stored or not stored.steps()[0]:
                return False
            if stored.state is State.RUNNING:
                raise StoreError(f"{run_id} is still running")
            deleting.delete_run(connection, run_id)
        self.database.truncate_log(rewritten=True)
        return True

    def retain(self, max_age_seconds: float | None, max_bytes: int | None) -> int:
        """Deletes the runs whose last record came longest ago, until the rest are within both limits. Says how many."""
        cutoff_ms = writing.now_ms() - max_age_seconds * 1000 if max_age_seconds else 0
        with self.database.read() as connection:
            excess = deleting.stored_bytes(connection) - max_bytes if max_bytes else 0
        deleted, is_done = 0, False
        while not is_done:
            # A few at a time, so that exports never wait long.
            with self.database.write() as connection:
                oldest = deleting.oldest_runs(connection, _DELETED_AT_ONCE)
                is_done = len(oldest) < _DELETED_AT_ONCE
                for run_id, arrival_ms in oldest:
                    if excess <= 0 and arrival_ms >= cutoff_ms:
                        is_done = True
                        break
                    excess -= deleting.delete_run(connection, run_id)
                    deleted += 1
        self.database.truncate_log(rewritten=deleted > 0)
        return deleted

    def _load(self, run_id: str) -> loading.StoredRun | None:
        if not is_run_id(run_id):
            return None
        with self.database.read() as connection:
            return loading.load(connection, run_id)

    def _summary(self, run_id: str) -> Summary | None:
        try:
            found = self.read(run_id)
        except StoreError:
            raise
        except Exception as error:
            # One run must not take the list down, nor vanish from it.
            _log.error("could not assemble %s: %s", run_id, type(error).__name__)
            unreadable = Run(run_id, [Step("", "", "", 0, 0, Kind.NOTICE, notes=(Note(Loss.REFUSED, "unreadable"),))])
            found = unreadable.document, unreadable.report
        return summarise(*found) if found else None
