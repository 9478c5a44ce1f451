"""What each model call lacks, once every other route to its content is counted."""

from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model.steps import Item, Step, Text

INPUT_FIELD, OUTPUT_FIELD = "gen_ai.input.messages", "gen_ai.output.messages"


class Gaps:
    def __init__(self) -> None:
        # For each model call, the opt-in fields whose content nothing gave.
        self.missing: dict[Node, tuple[str, ...]] = {}
        self._failures: dict[Node | str | None, list[Node]] = {}

    def check(self, node: Node, new_input: tuple[Item, ...]) -> None:
        if missing := _missing(node.step, new_input):
            self.missing[node] = missing
        if node.step.error is not None:
            self._failures.setdefault(_caller(node), []).append(node)
        elif self._failures and INPUT_FIELD not in missing:
            # Some emitters record content only on success. The retry shows what was asked.
            for failure in self._failures.pop(_caller(node), ()):
                self.recovered(failure, INPUT_FIELD)

    def recovered(self, node: Node, field: str) -> None:
        """What this call's span lacks was found elsewhere."""
        if rest := tuple(key for key in self.missing.get(node, ()) if key != field):
            self.missing[node] = rest
        else:
            self.missing.pop(node, None)


def _caller(node: Node) -> Node | str | None:
    """The whole agent may be run again, under a new span."""
    return node.agent or node.agent_span


def _missing(step: Step, new_input: tuple[Item, ...]) -> tuple[str, ...]:
    def has_outlines(items: tuple[Item, ...]) -> bool:
        return any(isinstance(item, Text) and item.text is None and not item.kind for item in items)

    lacks_input = not step.input or has_outlines(new_input) or has_outlines(step.system) or has_outlines(step.input[:2])
    lacks_output = (not step.output and step.error is None) or has_outlines(step.output)
    return (INPUT_FIELD,) * lacks_input + (OUTPUT_FIELD,) * lacks_output
