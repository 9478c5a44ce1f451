"""Spans that no dialect knows, and that have the name and the arguments of a call which the model asked for.

Such a guess only says that a known call ran, and how it ended. It never makes a call of its own.
"""

from msgspec.structs import replace

from otel_bridge.processors.assembly.executions import Execution
from otel_bridge.processors.assembly.facts import Ledger
from otel_bridge.processors.assembly.remainder_pieces import entries_of, is_stranger, rejoined, unread_pieces
from otel_bridge.processors.assembly.tree import Node, Tree
from otel_bridge.processors.model.content_signs import names_a_tool, names_input, names_outcome, only_entry
from otel_bridge.processors.model.jsontext import Json, dump
from otel_bridge.processors.model.steps import INFERRED_DIALECT, Call, Kind, Result


def guessed_executions(tree: Tree, executions: list[Execution], ledger: Ledger) -> list[Execution]:
    """Only of tools that have no span of a known kind. Beside one, such a span may be a wrapper or a check."""
    names = {invocation.request.name for invocation in ledger.invocations} - {each.call.name for each in executions}
    if not names:
        return []
    guesses = (_guess(node, names) for node in tree.of_kind(Kind.OTHER) if node.step.details and is_stranger(node.step))
    return [guess for guess in guesses if guess]


def _guess(node: Node, names: set[str]) -> Execution | None:
    entries = list(rejoined(entries_of(unread_pieces(node.step))).items())
    stated = [value for key, value in entries if isinstance(value, str) and names_a_tool(key)]
    name = next((name for name in (*stated, *node.step.name.split()[-1:]) if name in names), None)
    given, outcome = only_entry(entries, names_input), only_entry(entries, names_outcome)
    if not name or not given or not isinstance(arguments := _payload(given[1]), dict):
        return None
    value = _payload(outcome[1]) if outcome else None
    is_text = value is None or isinstance(value, str)
    output = Call("", name, dump(arguments)), Result("", name, value if is_text else dump(value), not is_text)
    step = replace(node.step, kind=Kind.TOOL, output=output, dialect=INFERRED_DIALECT, is_inferred=True)
    return Execution(replace(node, step=step))


def _payload(value: Json) -> Json:
    """Without the envelope in which some emitters state its type."""
    return value["value"] if isinstance(value, dict) and value.keys() == {"type", "value"} else value
