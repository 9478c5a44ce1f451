import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("mcp")

from otel_bridge.toolbox.function_names import assign_names

words = st.text("ab_.é ", max_size=4) | st.sampled_from(["a__b", "x" * 64, "x" * 65, "x" * 66, "\ud800"])
origins = st.lists(st.tuples(words, words), unique=True, max_size=12)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def test_a_tool_keeps_its_name_unless_it_is_illegal_or_contested():
    tools = [("a", "search"), ("b", "search"), ("a", "files.read"), ("b", "upload"), ("b", "now")]
    names = assign_names(tools, reserved=["now"])
    assert list(names.values()) == ["a__search", "b__search", "files_read", "upload", "b__now"]


@seeded
@given(origins, st.sets(words, max_size=3))
def test_names_are_legal_unique_and_independent_of_order(tools, reserved):
    names = assign_names(tools, reserved)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names.values())
    assert len(set(names.values()) - reserved) == len(tools)
    assert assign_names(tools[::-1], reserved) == names


@seeded
@given(origins.filter(bool), words, st.data())
def test_a_new_tool_never_takes_over_a_name_in_use(tools, server, data):
    before = assign_names(tools)
    newcomer = (server, data.draw(st.sampled_from(sorted(before.values()))))
    after = assign_names({*tools, newcomer})
    owners = {name: origin for origin, name in before.items()}
    assert all(owners.get(name, origin) == origin for origin, name in after.items())
