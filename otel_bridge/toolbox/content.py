"""An MCP result as the text that a function output can carry."""

import json

from mcp import types

_LONGEST_KEY_CHARS = 8192


def result_text(result: types.CallToolResult) -> str:
    lines = [_block_text(block) for block in result.content]
    # A server that sends text is asked by the specification to repeat its structured result there.
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        lines.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(lines)


def fit(text: str, max_chars: int) -> str:
    """Valid Unicode, cut where it is longer than `max_chars`."""
    if len(text) > max_chars:
        # Redaction comes later and would not recognise half a key, so end between words.
        gap = max(text.rfind(mark, max(0, max_chars - _LONGEST_KEY_CHARS), max_chars + 1) for mark in ' \n\t"')
        end = gap if gap >= 0 else max_chars
        text = f"{text[:end]}\n[{len(text) - end} more characters left out]"
    return valid_unicode(text)


def valid_unicode(text: str) -> str:
    """A lone surrogate fails a request to the model, and costs an exporter its whole batch."""
    return text.encode(errors="backslashreplace").decode()


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[resource {resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[binary resource {block.resource.uri}, left out]"
        case types.ResourceLink():
            return f"[link to resource {block.name}: {block.uri}]"
        case _:
            return f"[{block.type} of type {block.mime_type}, left out]"
