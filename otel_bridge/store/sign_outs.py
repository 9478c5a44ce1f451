"""The inspector's sessions that were ended early. They stay ended after a restart, and on every replica."""

from otel_bridge.store.database import Database
from otel_bridge.store.scoping import now_ms


class SignOuts:
    """A session is named by an id or a hash, never by what would let someone use it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, session: str, expires_ms: int) -> None:
        """It is remembered until the time, since 1970, at which it would have expired anyway."""
        with self._database.write() as connection:
            connection.execute("DELETE FROM sign_outs WHERE expires_ms < ?", now_ms())
            connection.execute("INSERT INTO sign_outs VALUES (?, ?) ON CONFLICT DO NOTHING", session, expires_ms)

    def has(self, session: str) -> bool:
        with self._database.read(snapshot=False) as connection:
            return bool(connection.value("SELECT 1 FROM sign_outs WHERE session = ?", session))
