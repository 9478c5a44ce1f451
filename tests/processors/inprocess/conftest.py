import pytest

from tests.support.sdk import Sdk, global_providers


@pytest.fixture
def sdk():
    before = global_providers()
    yield Sdk()
    assert global_providers() == before
