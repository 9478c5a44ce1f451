"""Masks streamed text as a whole, since a secret that is cut over two chunks is recognised in neither."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from otel_bridge.redaction.placeholder import ESCAPE_MARK, PLACEHOLDER

_ADDED = re.compile(rf"{PLACEHOLDER.pattern}|(?<=\[redacted){ESCAPE_MARK}")
_SENTENCE_START = re.compile(r"(?:I|[A-Z][a-z]{1,12})(?:[ ,'!?]|[.:](?!\S))")


def may_go_on(chunk: str) -> bool:
    """Whether a text could be the rest of the one before it, and does not plainly begin a message of its own."""
    return not _SENTENCE_START.match(chunk)


def cut_like(chunks: Sequence[str], masked: str) -> list[str]:
    """The masked whole, cut where the chunks were.

    A placeholder stands in the chunk where its secret began, so a chunk that lay wholly inside a secret is empty.
    """
    whole, cuts = "".join(chunks), []
    stretches = iter(_unchanged(whole, masked))
    start, end, masked_start = next(stretches)
    for cut in accumulate(map(len, chunks[:-1])):
        while cut > end:
            start, end, masked_start = next(stretches)
        cuts.append(masked_start + max(0, cut - start))
    return [masked[start:end] for start, end in pairwise([0, *cuts, len(masked)])]


def without_empty(chunks: list[str]) -> list[str]:
    """For chunks that must each stay: one that lay inside a secret repeats its placeholder."""
    filled: list[str] = []
    for chunk in chunks:
        if not chunk and filled:
            chunk = filled[-1][max(0, filled[-1].rfind("[redacted:")) :]
        filled.append(chunk)
    return filled


def _unchanged(whole: str, masked: str) -> list[tuple[int, int, int]]:
    """The stretches of the whole that masking left, in order: start, end, and start in the masked text."""
    stretches: list[tuple[int, int, int]] = []
    at = start = 0
    for added in [*_ADDED.finditer(masked), None]:
        kept = masked[start : added.start() if added else None]
        found = whole.find(kept, at) if added or not start else whole.rfind(kept, at)
        if found >= 0:
            stretches.append((found, at := found + len(kept), start))
        if added:
            start = added.end()
            # The whole may have held this placeholder already.
            at += len(added[0]) if whole.startswith(added[0], at) else 0
    return [*stretches, (len(whole), len(whole), len(masked))]
