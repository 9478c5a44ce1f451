import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_data_dir(tmp_path_factory, monkeypatch):
    """No test touches the user's own store."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "data-homes" / uuid.uuid4().hex))


@pytest.fixture
def isolated(monkeypatch, tmp_path_factory):
    """Loopback alone, a clean environment and a new home. Name it before any fixture that opens a socket."""
    from tests.support.isolation import isolation

    with isolation(monkeypatch, tmp_path_factory.mktemp("home")):
        yield


@pytest.fixture
def bridge(tmp_path):
    from tests.support.server import running_bridge

    with running_bridge(tmp_path / "data") as client:
        yield client


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import find_programs, running_postgres

    if not find_programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new store is: a folder, or a PostgreSQL URL."""
    return tmp_path / "data" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
