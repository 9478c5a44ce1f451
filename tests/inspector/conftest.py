import httpx
import pytest


@pytest.fixture
def stranger(bridge):
    """A client that keeps cookies, and has no token."""
    with httpx.Client(base_url=bridge.api_url, trust_env=False, timeout=60, follow_redirects=True) as client:
        yield client


@pytest.fixture
def reader(bridge, stranger):
    stranger.get(bridge.bridge.inspector.sign_in_link()).raise_for_status()
    return stranger
