"""What programs put around the lines that they show: line numbers, file names, diff marks and boxes."""

from otel_bridge.redaction.matching.escapes import View
from otel_bridge.redaction.matching.rule import local

_UPRIGHT = "│|┃|║|┆|╎"
DECORATION_TRIGGER = rf"\n *\d+(?:[\t:|-]|→| [|\xe2])|\n[\w./@+-]+[:-]\d+[:-]|@@ -\d|\n[\w.-]+ +\| |{_UPRIGHT}"

_PREFIXES = (
    # cat -n, nl, grep -n, and editors' tools
    rf" {{0,8}}\d{{1,7}}(?:\t|→|[:-](?!\d)| ?(?:\||{_UPRIGHT}) ?)",
    # grep -rn, with lines of context
    r"[\w./@+-]{1,200}?(?::\d{1,7}:|-\d{1,7}-)",
    # docker compose logs
    r"[\w.-]{1,60}[_-]\d{1,3} {1,40}\| ",
    # git blame
    r"\^?[0-9a-f]{7,40} \([^()\n]{1,100} \d{1,7}\) ",
)
_DIFF_MARK = r"(?!\+\+\+ |-{3,5}[ A-Z])[-+ ]"
# All of Unicode's block of box-drawing characters.
_BOX = r"\xe2(?:\x94[\x80-\xbf]|\x95[\x80-\xbf])"
_PLAIN, _OF_A_DIFF = (
    local(rf"(?m)^(?:{'|'.join(prefixes)})|{_BOX}") for prefixes in (_PREFIXES, (_DIFF_MARK, *_PREFIXES))
)
_UPRIGHTS = frozenset(_UPRIGHT.encode().split(b"|"))


def _plain(decoration: bytes) -> bytes:
    if decoration[0] != 0xE2:
        return b""
    return b"|" if decoration in _UPRIGHTS else b"-"


def undecorated(data: bytes) -> View:
    """Without the prefixes of its lines, and with boxes drawn in ASCII."""
    return View(data, _OF_A_DIFF if b"\n@@ " in data or data.startswith(b"@@ ") else _PLAIN, _plain)
