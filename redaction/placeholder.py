"""The marker that stands where a secret stood, and the keyed hash in it."""

import hashlib
import re

KIND = "[a-z0-9_]{1,64}"
PLACEHOLDER = re.compile(rf"\[redacted:({KIND}):([0-9a-f]{{12}})\]")
# Text that imitates a placeholder gets one more mark before its first colon, so two texts never become one.
ESCAPE_MARK = "~"
IMITATION = rf"\[redacted{ESCAPE_MARK}*:"

# The kind of a copy that the sweep found. That of an encoded copy starts with it.
SWEPT = "credential"
# The kind of a word that only its look, and a cue somewhere near, gave away.
GUESSED = "likely_secret"
# The kind of a stretch that was masked unjudged, and may hold no secret.
FLOOD = "flood"


class Fingerprinter:
    """A keyed hash of text. Without the key, a fingerprint confirms no guess."""

    def __init__(self, key: bytes) -> None:
        if not key:
            raise ValueError("the fingerprint key is empty")
        self._keyed = hashlib.blake2s(key=hashlib.blake2s(key).digest(), digest_size=6)

    def __call__(self, value: str) -> str:
        digest = self._keyed.copy()
        digest.update(value.encode("utf-8", "surrogatepass"))
        return digest.hexdigest()


def placeholder(kind: str, fingerprint: str) -> str:
    return f"[redacted:{kind}:{fingerprint}]"


def placeholders(text: str) -> list[tuple[str, str]]:
    """The kind and fingerprint of each placeholder in redacted text, JSON-encoded or not."""
    return PLACEHOLDER.findall(text)
