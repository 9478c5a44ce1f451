"""What is learned from a masked value.

Text can declare anything a password, and a rule can be wrong. So masking a value and sweeping it from the whole run
are two decisions, and the second asks for more. What fails it is still followed: its plain copies are tied.
"""

from collections.abc import Sequence

from otel_bridge.redaction.judging.overreach import secret_end
from otel_bridge.redaction.judging.values import is_mostly_words, is_worth_sweeping
from otel_bridge.redaction.matching.escapes import decode, encode, spellings
from otel_bridge.redaction.matching.rule import Trust, local
from otel_bridge.redaction.placeholder import Fingerprinter
from otel_bridge.redaction.sweeping.canaries import Canaries
from otel_bridge.redaction.sweeping.secret import Reach, Secret, fresh_secret
from otel_bridge.redaction.thresholds import LONGEST_SWEPT, SHORTEST_FOLLOWED, SHORTEST_HEAD, SHORTEST_KEY

_DIGIT = local(r"\d")


class Learner:
    def __init__(self, fingerprint: Fingerprinter, keep: Sequence[str]) -> None:
        self._fingerprint, self._canaries = fingerprint, Canaries(keep)

    def secrets(self, value: bytes, trust: Trust, shown: str) -> list[Secret]:
        """`shown` is the fingerprint in the value's placeholder, which each copy will bear."""
        if (reach := self._reach(value, trust)) is None:
            return []
        text = decode(value)
        forms = [(form, reach) for form in spellings(text)]
        if reach is Reach.ANYWHERE and (head := self._head_of(text)):
            forms.append((head, Reach.HEAD))
        return [fresh_secret(form, self._fingerprint(form), its_reach, shown) for form, its_reach in forms]

    def _head_of(self, text: str) -> str | None:
        """Emitters and programs cut long texts anywhere. A copy that was cut is known by its first half."""
        head = text[: max(SHORTEST_HEAD, len(text) // 2)]
        if head == text or is_mostly_words(encode(head)):
            return None
        return head if self._reach(encode(head), Trust.CUED) is Reach.ANYWHERE else None

    def _reach(self, value: bytes, trust: Trust) -> Reach | None:
        if len(value) > LONGEST_SWEPT:
            return None
        if len(value) < SHORTEST_FOLLOWED:
            return Reach.TIED if trust is Trust.VOUCHED else None
        if trust is Trust.GUESSED or self._canaries.may_hold(value):
            return Reach.TIED
        if trust is Trust.VOUCHED and len(value) >= SHORTEST_KEY:
            return Reach.ANYWHERE
        if not is_worth_sweeping(value) or secret_end(value, 0, len(value)) < len(value):
            return Reach.WORDS if trust is Trust.VOUCHED else Reach.TIED
        could_be_a_name = not _DIGIT.search(value) and is_mostly_words(value)
        return Reach.WORDS if could_be_a_name else Reach.ANYWHERE
