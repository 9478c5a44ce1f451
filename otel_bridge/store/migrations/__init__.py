"""Alembic migrations. Each released one stays as it is."""
