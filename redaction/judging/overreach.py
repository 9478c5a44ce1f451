"""Where a mask must stop, so that calling something a password can't hide a command or a host behind it."""

from collections.abc import Iterator

from otel_bridge.redaction.judging.language import is_random
from otel_bridge.redaction.matching.rule import QUOTES, Hit, local
from otel_bridge.redaction.placeholder import GUESSED

_OPERATOR = r"[;&|<>]+"
_PATH = r"(?:\.{1,2}|~)/[\w.]|/[a-z]{2,}/"
_PROGRAM = rf"(?P<program>[a-z][a-z_.-]*[a-z]\d?)(?=$|[\s;&|<>)$/@{QUOTES}])"
_BEYOND = local(
    # A command after an operator, or in a substitution
    rf"(?:{_OPERATOR}|[$<>]\(|[`\n])[({{]? ?(?:{_PATH}|\$[({{A-Z]|{_PROGRAM})|\$\{{[A-Z_]+\}}"
    # Whatever a closed substitution holds, and a call in a template
    r"|(?:\$\(|`)(?=(?P<inside>[A-Za-z/<\\][\w./-]{2,60})[)`])|\$?\{[a-z_][\w.]{2,60}\("
    # The host of a URL
    r"|[,;(]?\b[a-z]{2,5}://|@(?:(?:[A-Za-z0-9-]+\.)+(?:[a-z]{2,}|[A-Z]{2,}|\d+)|\[[0-9a-fA-F:.]+\]|\d{9,10})(?::\d+)?[#?/\\]"
)
_OPERATORS = local(rf"{_OPERATOR}|\$\(|`")
_ANY_MARK = local(r"[;&|<>$`@:{\n]")


def secret_end(data: bytes, start: int, end: int) -> int:
    """Where a value ends if it goes on as a command or a URL does."""
    if not _ANY_MARK.search(data, start, end):
        return end
    # What follows the value may be what shows that its end is a command.
    for beyond in _BEYOND.finditer(data, start, end + 2):
        program = beyond["program"] or beyond["inside"]
        if beyond.start() < end and not (program and is_random(program)):
            return beyond.start()
    return end


def confined(data: bytes, hit: Hit) -> Iterator[Hit]:
    """The hit without any command or host. Outside quotes, operators stay too, and what follows one is only a guess."""
    end = secret_end(data, hit.start, hit.end)
    if end < hit.end:
        hit = hit._replace(end=end, value=None, learn=None if hit.learn else hit.learn)
    is_quoted = hit.start == 0 or data[hit.start - 1] in b"\"'\x01\x02\x03\x04\x05\x06{>"
    operators = [] if is_quoted else list(_OPERATORS.finditer(data, hit.start, end))
    if operators and hit.value is None:
        hit = hit._replace(value=data[hit.start : end])
    start = hit.start
    for stop, after in [*(operator.span() for operator in operators), (end, end)]:
        if start < stop:
            yield hit._replace(start=start, end=stop)
            hit = hit._replace(kind=GUESSED)
        start = after
