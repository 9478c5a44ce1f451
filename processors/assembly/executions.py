"""One execution for each run of a tool, however many spans tell of it."""

from collections import deque

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import says_more
from otel_bridge.processors.assembly.model_calls import layer_of
from otel_bridge.processors.assembly.tree import Node, are_rivals
from otel_bridge.processors.model.steps import Call, Result

NO_CALL, NO_RESULT = Call("", "", None), Result("", "", None)
# How many overlapping executions are tried as a span's twin, besides the one above it.
_NEIGHBOURS = 64


def call_of(node: Node) -> Call:
    output = node.step.output
    return output[0] if output and isinstance(output[0], Call) else NO_CALL


def result_of(node: Node) -> Result:
    output = node.step.output
    return output[-1] if output and isinstance(output[-1], Result) else NO_RESULT


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


class Execution:
    """The spans of one run of a tool: a framework's, an MCP client's and server's, a second instrumentor's."""

    def __init__(self, node: Node) -> None:
        self.spans = [node]
        self.node = node

    def match(self, node: Node) -> bool:
        mine, its, step = call_of(self.node), call_of(node), node.step
        nested = node.tool_span is self.spans[-1] and node.agent_span is self.node.agent_span
        if not nested and not (step.start_ns < self.node.step.end_ns or step.start_ns == self.node.step.start_ns):
            return False
        is_other_layer = layer_of(step) not in (layer_of(span.step) for span in self.spans)
        if not (nested or is_other_layer) and are_rivals(node, self.node):
            return False
        # An MCP span's id is its own request's, not the model's.
        if mine.id and its.id and not (step.mcp_side and nested):
            if mine.id != its.id or self._is_another_tool(node):
                return False
            return nested or is_other_layer or (node.parent is self.node.parent and mine == its)
        is_next_mcp_layer = nested and is_other_layer and bool(step.mcp_side)
        # Below an MCP span lies only the same request's other side, whatever the client has renamed the tool to.
        if is_next_mcp_layer and self.spans[-1].step.mcp_side == "client":
            return True
        # Frameworks put the server's name before an MCP tool's, and replace what a model's tool name can't hold.
        if not (mine.name == its.name or (step.mcp_side and _letters(mine.name).endswith(_letters(its.name)))):
            return False
        if is_next_mcp_layer:
            return True
        return (nested or is_other_layer) and not says_more(its, mine)

    def _is_another_tool(self, node: Node) -> bool:
        """Layers may name one tool differently, but then they agree on what went in or came out."""
        mine, its = call_of(self.node), call_of(node)
        shorter, longer = sorted((_letters(mine.name), _letters(its.name)), key=len)
        if shorter in longer:
            return False
        results = {result_of(self.node).value, result_of(node).value} - {None}
        return says_more(its, mine) or len(results) > 1

    def take(self, node: Node) -> None:
        mine, its = call_of(self.node), call_of(node)
        result, other = result_of(self.node), result_of(node)
        result = replace(other if result.value is None else result, is_error=result.is_error or other.is_error)
        call = replace(mine, id=mine.id or its.id, arguments=mine.arguments or its.arguments)
        step, error = self.node.step, node.step.error
        error = step.error or (step.error if error is None else error)
        self.node.step = replace(step, output=(call, result), error=error, notes=step.notes + node.step.notes)
        self.spans.append(node)


def executions_of(nodes: list[Node]) -> list[Execution]:
    executions: list[Execution] = []
    by_span: dict[Node | None, Execution] = {}
    running: deque[Execution] = deque(maxlen=_NEIGHBOURS)
    for node in sorted(nodes, key=lambda node: (node.start_ns, _depth(node), node.step.start_ns)):
        while running and running[0].node.end_ns < node.start_ns:
            running.popleft()
        candidates = (by_span.get(node.tool_span), *running)
        if execution := next((other for other in candidates if other and other.match(node)), None):
            execution.take(node)
        else:
            executions.append(execution := Execution(node))
            running.append(execution)
        by_span[node] = execution
    return executions


def _depth(node: Node) -> int:
    """Enough to put a framework's span before its client's, and that before the server's, where starts tie."""
    return 0 if node.tool_span is None else 1 if node.tool_span.tool_span is None else 2
