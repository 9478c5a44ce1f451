import pytest


@pytest.fixture(autouse=True)
def _always_isolated(isolated):
    """No test here can reach a real provider."""
