import os

import pytest

pytest.register_assert_rewrite("tests.adapters.claims")

# The frameworks read these as they are imported.
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    DO_NOT_TRACK="true",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
)
