"""The repr of plain Python data, which some emitters send where JSON belongs."""

import ast
import json

from otel_bridge.processors.model.jsontext import Json, load

# A syntax tree takes far more memory than its text.
_MAX_REPR_CHARS = 4 << 20


def load_repr(text: str) -> Json:
    """Parse the repr of plain Python data, or raise ValueError."""
    try:
        if len(text) <= _MAX_REPR_CHARS:
            return load(json.dumps(ast.literal_eval(text), default=str))
    except (SyntaxError, TypeError, MemoryError, RecursionError):
        pass
    raise ValueError("not the repr of plain data")


def as_literal(text: str) -> Json:
    """The dict of which the text is exactly the repr, so that nothing is lost by parsing it. Else the text."""
    if not text.startswith("{'"):
        return text
    try:
        value = load_repr(text)
    except ValueError:
        return text
    return value if repr(value) == text else text
