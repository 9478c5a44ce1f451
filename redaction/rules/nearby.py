"""Secrets that no layout gives away: a word that is random, or shaped as people make passwords, near a weak cue.

It knows nothing of the program that printed the text. So it asks more of the word than any other rule, and passes over
a word whose own label says that it is public.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache

from otel_bridge.redaction import thresholds
from otel_bridge.redaction.judging.language import is_random, words_of
from otel_bridge.redaction.judging.names import FOREIGN_KEYS, FOREIGN_PASSWORDS, describes, is_not_credential
from otel_bridge.redaction.judging.values import Grade, grade, is_chosen, is_passphrase
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Meter, Trust, local, searcher
from otel_bridge.redaction.placeholder import GUESSED


class _Expects(Enum):
    PASSWORD = auto()  # a random word, or one that a person chose
    KEY = auto()  # a random word


_PASSWORD = (
    rf"assw(?:or)?d|pass(?:phrase|code)|pwd|secret|credential|\bcreds\b|{FOREIGN_PASSWORDS}"
    rf"|(?:[_{QUOTES}/-]|(?-i:[a-z]P)ass\b|\b(?:db|user|admin|root))(?:pass|pw)\b|(?-i:[a-z]P)ass\b|\bpw\b|(?-i:\bAUTH\b)"
)
_KEY = (
    r"token|(?:api|access|private|license|licence|master|signing|encryption|auth|app|client)[ _-]?key|_key\b"
    rf"|bearer|authorization|auth\b|cookie|sessid|{FOREIGN_KEYS}"
)
# These come after their secret.
_BACKWARD = r"password-stdin|passphrase-fd|with-token|sudo -S|chpasswd"
CUE_TRIGGER = rf"(?i){_PASSWORD}|{_KEY}|sudo -S"
# Something of nearly every word that could go: letters by digits, a long number in hex, capitals among small letters,
# or joined words. The gate's states multiply with what this has to remember, so it remembers little.
WORD_TRIGGER = r"[g-zG-Z][a-f!@#$%&*_-]*\d|\d[g-zA-Z]|(?:^|[^0-9A-Za-z])[0-9a-f]{16}|[a-z][A-Z]{2}|-[A-Za-z]+-[A-Za-z]"
_cues, _odd_places = searcher(CUE_TRIGGER, groups=False), searcher(WORD_TRIGGER, groups=False)
_IS_ODD, _IS_PASSWORD, _IS_BACKWARD = local(WORD_TRIGGER), local(f"(?i){_PASSWORD}"), local(f"(?i){_BACKWARD}")
_BASE64_PART = local(r"[A-Za-z0-9+/]*")
_NAME_PART = local(r"[\w-]{0,60}")
_TAG = rf"</?[A-Za-z][\w:-]*(?: (?!value=)[\w:-]+(?:={QUOTE}[^<>{QUOTES}]*{QUOTE}|=[\w-]+)?)* ?/?>"
_TOKENS = local(
    rf"{_TAG}|(?P<word>[\w+/$~.@-][\w+/$~.@!#%^*-]*(?:={{1,2}}(?![\w={QUOTES}]))?|[\xc3-\xf4][\x80-\xff]{{3,11}})"
)
_HAS_LETTERS = local(r"[A-Za-z\x80-\xff]{2}")
# The cue has a value of its own, so what stands on later lines is not meant.
_ANSWERED = local(rf"{QUOTE}?\]?[ \t]*(?::|=(?!=))[ \t]*(?!{QUOTE}[),])[^\s|>]")
_LABEL = local(
    rf"([A-Za-z][\w.-]{{0,40}})(?:{QUOTE}?\]? ?(?:=>?|:(?=[ {QUOTES}])) {{0,8}}|( {{1,8}}|:|\())[\[(]?b?{QUOTE}?$"
)
_PUBLIC = frozenset(
    b"""id ids uuid guid sid kid oid sha hash digest checksum integrity commit revision rev etag md h fingerprint
    thumbprint serial nonce state version public pub user username login account name host hostname server database
    address tx transaction request trace span index tree parent blob object image container branch tag file path url
    href src require example class rtype type def function import from as new u for cursor""".split()
)
_BLAND = frozenset(
    b"value values val text data string str s default content parameters params args argv result output stdout".split()
)
_PUBLIC_WORD = local(
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|0x[0-9a-fA-F]+|(?:sha\d+|md5|pk|ssh|00)[-_].*"
    r"|(?:cus|acct|org|proj|user|evt|sess|pi|ch|sub|price|prod|fc|rs|i|vol|vpc|sg|subnet|ami)[_-].*|AAAA.*|MII.*"
    # Paths, hosts, files, addresses and percent-encoding
    r"|//.*|.*/[a-z_.-]{3,}/.*|[a-z_.~-]{0,20}/[a-z].*/.*|.*\.[a-z]{2,}\d?(?:/.*)?|.*%[0-9A-F]{2}.*|.*@v?\d+\.\d.*"
)
# Names of algorithms and advisories are odd too, but come in short pieces.
_LONG_RUN, _ONE_CASE = local(r"[A-Za-z0-9]{9}"), local(r"[a-z_-]+|[A-Z_]+\d{0,4}")
_HASH = local(r"[0-9a-f]{40}|[0-9a-f]{64}")
_CODE_GOES_ON = local(r"\(|\s?=|: |\s+as\b")
_TEXT_GOES_ON = local(r"[ \t]+[\w(*./]")


def nearby_hits(data: bytes, taken: Sequence[Hit], meter: Meter) -> Iterator[Hit]:
    """`taken` is what the other rules found. A cue whose secret they found is spent."""
    starts = sorted(hit.start for hit in taken)
    at, odd_at, answered_line_end = 0, -1, 0
    while cue := meter.next_match(_cues, data, at):
        cue_start, cue_end = cue.span()
        if at := _end_of_encoded(data, cue_start, cue_end):
            continue
        start, at = _whole_name(data, cue_start, cue_end)
        end = at
        if _IS_BACKWARD.search(data, start, end):
            yield from _before(data, start)
        if odd_at < end:
            if not (odd := _odd_places(data, end)):
                return
            odd_at = odd.start()
        limit = end + thresholds.BYTES_AFTER_A_CUE
        if odd_at >= limit:
            at = max(at, odd_at - thresholds.BYTES_AFTER_A_CUE - thresholds.JUDGED_BYTES // 4)
        elif expects := _expects(data[start:end], cue_end - start):
            if (following := bisect_left(starts, end)) < len(starts):
                limit = min(limit, starts[following])
            if _ANSWERED.match(data, end):
                answered_line_end = data.find(b"\n", end, limit)
            if answered_line_end >= end:
                limit = min(limit, answered_line_end)
            if odd_at < limit:
                meter.left -= 1
                yield from _after(data, end, limit, expects, starts[following] if following < len(starts) else -1)


def _end_of_encoded(data: bytes, start: int, end: int) -> int:
    """Where the base64 ends in which a cue's letters stand by chance, or else 0."""
    left = _BASE64_PART.match(data[max(0, start - thresholds.SHORTEST_KEY) : start][::-1])
    right = _BASE64_PART.match(data, end, end + thresholds.SHORTEST_KEY)
    around = left[0][::-1] + right[0] if left and right else b""
    rest = _BASE64_PART.match(data, end) if len(around) >= thresholds.SHORTEST_KEY and is_random(around) else None
    return rest.end() if rest else 0


def _whole_name(data: bytes, start: int, end: int) -> tuple[int, int]:
    left, right = _NAME_PART.match(data[max(0, start - 60) : start][::-1]), _NAME_PART.match(data, end)
    return start - (left.end() if left else 0), right.end() if right else end


@lru_cache(4096)
def _expects(name: bytes, cue_end: int) -> _Expects | None:
    """Nothing, if the rest of the name says that it is about a secret, and holds none."""
    rest, text = name[cue_end:].removeprefix(b"s"), name.decode(errors="replace")
    if rest[:1].islower() or rest.startswith(b"--") or describes(rest.decode(errors="replace")):
        return None
    if is_not_credential(text):
        return None
    return _Expects.PASSWORD if _IS_PASSWORD.search(name) else _Expects.KEY


def _words(data: bytes, start: int, limit: int) -> Iterator[tuple[int, int]]:
    """The words that start before `limit`, without the marks of the sentence or the diff around them."""
    for token in _TOKENS.finditer(data, start, limit + thresholds.LONGEST_SWEPT):
        if token.start() >= limit:
            return
        if (word := token["word"]) and (core := word.lstrip(b"+-.")):
            first = token.end() - len(core)
            yield first, first + len(core.removesuffix(b"+").rstrip(b".*") or core)


def _after(data: bytes, cue_end: int, limit: int, expects: _Expects, taken_at: int) -> list[Hit]:
    found: list[Hit] = []
    distance = 0
    for start, end in _words(data, cue_end, limit + 1):
        if end > taken_at >= 0:
            is_another_cues = found and _cues(data[found[-1].end : start], 0)
            return found if is_another_cues else []
        if _could_be_secret(data, start, end, expects, distance):
            is_firm = distance <= (thresholds.WORDS_AFTER_A_FIRM_CUE if is_random(data[start:end]) else 0)
            found.append(Hit(start, end, GUESSED, trust=Trust.CUED if is_firm else Trust.GUESSED))
        elif _HAS_LETTERS.search(data, start, end) and (distance := distance + 1) > thresholds.WORDS_AFTER_A_CUE:
            break
    return found


def _before(data: bytes, cue_start: int) -> Iterator[Hit]:
    first = max(0, cue_start - thresholds.BYTES_BEFORE_A_CUE)
    for start, end in _words(data, first, cue_start):
        if (start > first or not first) and _could_be_secret(data, start, end, _Expects.PASSWORD, 0):
            yield Hit(start, end, GUESSED)


def _could_be_secret(data: bytes, start: int, end: int, expects: _Expects, distance: int) -> bool:
    # Programs shorten a long value in its middle.
    word = data[start:end].replace(b"...", b"")
    if len(word) < thresholds.SHORTEST_PASSWORD or not _IS_ODD.search(word) or _PUBLIC_WORD.fullmatch(word, 0, 400):
        return False
    if _CODE_GOES_ON.match(data, end) or data.endswith((b"#", b"\\", b"%", b"&"), 0, start):
        return False
    if (label := _label(data, start)) in _PUBLIC:
        return False
    if _HASH.fullmatch(word) and (distance > thresholds.WORDS_AFTER_A_FIRM_CUE or _TEXT_GOES_ON.match(data, end)):
        return False
    # A label of its own, if it is not the cue's next word, names something else.
    if label and label not in _BLAND and distance > 1:
        return False
    if grade(word) is Grade.RANDOM and _LONG_RUN.search(word) and not _ONE_CASE.fullmatch(word):
        return True
    if expects is _Expects.KEY:
        return False
    is_generated = len(word) >= thresholds.SHORTEST_GENERATED and word.isalnum() and not _ONE_CASE.fullmatch(word)
    return (is_generated and is_random(word) and grade(word) >= Grade.MIXED) or is_chosen(word) or is_passphrase(word)


def _label(data: bytes, start: int) -> bytes:
    """The last word of the name that stands right before a word. A mere word before it counts only if it is public."""
    if not (label := _LABEL.search(data, max(0, start - 56), start)):
        return b""
    last = words_of(label[1])[-1]
    is_cue = _cues(label[1], 0) and last not in _PUBLIC
    return b"" if is_cue or (label[2] and last not in _PUBLIC) else last
