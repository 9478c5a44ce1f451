"""All that is kept of a secret in order to find its copies."""

from bisect import bisect_right
from enum import IntEnum
from typing import NamedTuple

from otel_bridge.redaction.thresholds import FEWEST_KEPT, LENGTHS_THAT_KEEP_MORE


class Reach(IntEnum):
    """What becomes of a secret's copies. The values are stored."""

    ANYWHERE = 0  # masked, also inside a longer word
    WORDS = 1  # masked where it stands as a word
    TIED = 2  # too plain to mask: an event that holds it as a word is tied to its fingerprint
    HEAD = 3  # the start of a secret: masked in the events, once all whole copies are


class Secret(NamedTuple):
    """One spelling of a secret. Stored by position, so a new field goes at the end, with a default."""

    fingerprint: str
    length: int
    prefix: str
    reach: Reach = Reach.ANYWHERE
    # The fingerprint of the secret itself, if this is another spelling of it.
    origin: str = ""

    @property
    def shown(self) -> str:
        """The fingerprint in the placeholder of a copy."""
        return self.origin or self.fingerprint

    def __repr__(self) -> str:
        return f"Secret({self.fingerprint})"


class FreshSecret(Secret):
    """A secret in the memory of the process that has just read it.

    Its text is no field, so it is not compared, printed or stored. It makes the first search quicker, and finds a
    copy of which an earlier sweep has masked a part.
    """

    text: str


def fresh_secret(text: str, fingerprint: str, reach: Reach, origin: str) -> FreshSecret:
    kept = FEWEST_KEPT + bisect_right(LENGTHS_THAT_KEEP_MORE, len(text))
    secret = FreshSecret(fingerprint, len(text), text[:kept], reach, "" if origin == fingerprint else origin)
    secret.text = text
    return secret
