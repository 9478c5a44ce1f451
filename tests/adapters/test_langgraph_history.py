"""The observer reads updates by shape, so this needs no LangGraph."""

from hypothesis import given
from hypothesis import strategies as st

from otel_bridge.adapters import LangGraphObserver
from tests.adapters.claims import collector, sealed
from tests.support.evidence import story

# For each node: what it says, whether it returns the whole history, and whether its message has an id at once.
_NODES = st.lists(st.tuples(st.sampled_from(["Yes.", "No."]), st.booleans(), st.booleans()), max_size=8)


@given(_NODES, st.booleans())
def test_each_message_is_recorded_once_however_nodes_return_it(nodes, reducer_gives_ids):
    observer = LangGraphObserver(observe := collector())
    history = [{"role": "user", "content": "Go."}]
    observer.observe_input({"messages": history})
    for place, (text, is_whole, has_id) in enumerate(nodes):
        if reducer_gives_ids:
            history = [{"id": f"given{at}", **message} for at, message in enumerate(history)]
        history = [*history, {"role": "assistant", "content": text} | ({"id": f"own{place}"} if has_id else {})]
        observer.observe_stream_part({"node": {"messages": history if is_whole else history[-1:]}})
    assert story(sealed(observe)) == [f"{message['role']}: {message['content']}" for message in history]
