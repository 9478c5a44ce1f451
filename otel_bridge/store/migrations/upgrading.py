"""Runs the migrations. Only a store of an earlier release loads this, and with it Alembic."""

import sqlalchemy
from alembic import command, config, util

from otel_bridge.errors import StoreError
from otel_bridge.store.database import Database


def upgrade(database: Database, revision: str = "head") -> None:
    """In one transaction, so a failure leaves the store as it was."""
    settings = config.Config()
    settings.set_main_option("script_location", "otel_bridge.store:migrations")
    with database.migrating() as (driver, beginning):
        engine = sqlalchemy.create_engine(
            f"{database.dialect}://", creator=lambda: driver, poolclass=sqlalchemy.NullPool
        )
        try:
            with engine.begin() as connection:
                for statement in beginning:
                    connection.exec_driver_sql(statement)
                settings.attributes["connection"] = connection
                command.upgrade(settings, revision)
        except util.CommandError:
            raise StoreError("the store's version is not one that this otel-bridge knows") from None
        except sqlalchemy.exc.DBAPIError as error:
            # The database has words for its driver's errors, and SQLAlchemy's would quote values.
            raise error.orig or error from None
