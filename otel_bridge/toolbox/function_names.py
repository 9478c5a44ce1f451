"""Function names that model APIs accept, each leading to one tool."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

MAX_NAME_CHARS = 64
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")

Origin = tuple[str, str]
"""A server's name, and that server's name for the tool."""


def is_legal(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_CHARS and not _ILLEGAL.search(name)


def assign_names(origins: Collection[Origin], reserved: Collection[str] = ()) -> dict[Origin, str]:
    """Name each tool by the first of `tool`, `server__tool` and `server__tool_<digest>` that is its alone.

    A contested name goes to neither tool. So the order of servers doesn't matter, and a server that
    adds a tool cannot receive the calls that were meant for another's.
    """
    options = {origin: _options(*origin) for origin in origins}
    claims = Counter(name for names in options.values() for name in set(names))
    claims.update(reserved)
    return {
        origin: next((name for name in names if claims[name] == 1 and is_legal(name)), names[-1])
        for origin, names in options.items()
    }


def _options(server: str, tool: str) -> tuple[str, str, str]:
    qualified = _ILLEGAL.sub("_", f"{server}__{tool}")
    digest = hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:12]
    return _ILLEGAL.sub("_", tool), qualified, f"{qualified[: MAX_NAME_CHARS - len(digest) - 1]}_{digest}"
