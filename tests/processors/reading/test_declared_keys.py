"""Dialects say which keys they read, so that a whole capture leaves nothing unread."""

import pytest

from tests.support.corpus import CAPTURES, load
from tests.support.evidence import assembled, events_of

# Their spans hold a framework's own state or reprs, of which no reader can say that it is only bookkeeping.
SEND_STATE = (
    *("openinference-crewai/", "openinference-llamaindex/"),
    *("openinference-js-langchain/", "openllmetry-js-langchain/"),
)
WHOLE = [name for name in CAPTURES if not name.startswith(SEND_STATE) and "nocontent" not in name]


@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_capture_leaves_nothing_unread(name):
    document, _ = assembled(load(name).exports)
    unread = [event["attributes"] for event in events_of(document, "lifecycle") if event["name"] == "unread_content"]
    assert unread == []
