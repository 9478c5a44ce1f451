"""The store's errors, apart from it so that catching them loads no database library."""


class StoreError(Exception):
    """The store can't be used. The message says why, and holds no content."""


class StoreUnavailableError(StoreError):
    """A passing fault, such as a full disk or a restart of the database. Try again."""
