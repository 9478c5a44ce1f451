"""Secrets that no layout gives away: a word that is random, or shaped as people make passwords, near a weak cue.

It knows nothing of the program that printed the text. So it asks more of the word than any other rule, and passes over
a word whose own label says that it is public, or that is one of a crowd of its like.
"""

import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache

from otel_bridge.redaction import thresholds
from otel_bridge.redaction.judging.language import is_random, words_of
from otel_bridge.redaction.judging.names import FOREIGN_KEYS, FOREIGN_PASSWORDS, describes, is_not_credential
from otel_bridge.redaction.judging.values import Grade, grade, is_chosen, is_passphrase
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Meter, Trust, local, searcher
from otel_bridge.redaction.placeholder import GUESSED


class _Look(IntEnum):
    """How plainly a word is a secret by its look alone."""

    NOT = 0
    CHOSEN = 1  # `harbour4821`, `otter-maple-piano`: only as a password
    HEX = 2  # as likely a hash or an id
    STRIKING = 3  # random letters and digits, or `Harbour4821!`


_PASSWORD = (
    rf"assw(?:or)?d|pass(?:phrase|code)|pwd|secret|credential|\bcreds\b|{FOREIGN_PASSWORDS}"
    r"|(?-i:\bLOGIN\b|\bpass(?:\t| =)|login\(|\.login\b)"
    rf"|(?:[_{QUOTES}/.-]|\b(?:db|user|admin|root))(?:pass|pw)\b|(?-i:[a-z]P)ass\b|\bpw\b|(?-i:\bAUTH\b)"
)
_KEY = (
    r"token|(?:api|access|private|license|licence|master|signing|encryption|auth|app|client)[ _-]?key|_key\b"
    rf"|bearer|authorization|auth(?:\b|_)|cookie|sessid|{FOREIGN_KEYS}"
)
# These come after their secret.
_BACKWARD = r"password-stdin|passphrase-fd|with-token|sudo -S|chpasswd"
CUE_TRIGGER = rf"(?i){_PASSWORD}|{_KEY}|sudo -S"
# Something of nearly every word that could go: letters by digits, a long number in hex, capitals among small letters,
# or joined words. The gate's states multiply with what this has to remember, so it remembers little.
WORD_TRIGGER = r"[g-zG-Z][a-f!@#$%&*_-]*\d|\d[g-zA-Z]|(?:^|[^0-9A-Za-z])[0-9a-f]{16}|[a-z][A-Z]{2}|-[A-Za-z]+-[A-Za-z]"
_cues, _odd_places = searcher(CUE_TRIGGER, groups=False), searcher(WORD_TRIGGER, groups=False)
_IS_ODD, _IS_PASSWORD, _IS_BACKWARD = (
    local(WORD_TRIGGER),
    local(f"(?i){_PASSWORD}|^pass$|login$"),
    local(f"(?i){_BACKWARD}"),
)
# A cue that is a value itself, as in a list of weak passwords.
_IS_A_VALUE = local(r"[A-Za-z]+\d{2,}|\d+[A-Za-z]+\d*")
_BASE64_PART = local(r"[A-Za-z0-9+/]*")
_LONGEST_NAME_PART = 60
_NAME_PART = local(rf"[\w-]{{0,{_LONGEST_NAME_PART}}}")
_TAG = rf"</?[A-Za-z][\w:-]*(?: (?!value=)[\w:-]+(?:={QUOTE}[^<>{QUOTES}]*{QUOTE}|=[\w-]+)?)* ?/?>"
_WORD = rf"[\w+/$~.@-][\w+/$~.@!#%^*-]*(?:={{1,2}}(?![\w={QUOTES}]))?"
_LONG_WORDS = local(rf"[\w+/$~.@-][\w+/$~.@!#%^*-]{{{thresholds.SHORTEST_PASSWORD - 1},}}")
# An escaped byte parts two words, as in a printed binary message.
_BYTE = r"\\x[0-9a-f]{2}"
_BYTES = local(_BYTE)
_TOKENS = local(rf"{_TAG}|{_BYTE}|(?P<word>{_WORD}|[\xc3-\xf4][\x80-\xff]{{3,11}})")
_HAS_LETTERS = local(r"[A-Za-z\x80-\xff]{2}")
# The cue has a value of its own, so what stands on later lines is not meant.
_ANSWERED = local(rf"{QUOTE}?\]?[ \t]*(?::|=(?!=))[ \t]*(?!{QUOTE}[),]|[\[{{(]+\r?\n)[^\s|>]")
_LABEL = local(
    rf"\b([A-Za-z][\w.-]{{0,40}})(?:(?:{QUOTE}\]?|\]|: \w+(?= =))? ?(?:=>?|:(?=[ {QUOTES}])) {{0,8}}|( {{1,8}}|:|\())"
    rf"[\[(]?b?{QUOTE}?\+?$"
)
_PUBLIC = frozenset(
    b"""id ids uuid guid sid kid oid sha hash digest checksum integrity commit revision rev etag md h fingerprint
    thumbprint serial nonce state version public pub user username login account name host hostname server database
    address tx transaction request trace span index tree parent blob object image container branch tag file path url
    href src require example class rtype type def function import from as u for cursor
    recipient payee wallet""".split()
)
# Labels that say nothing of a value. No label at all is one of them.
_BLAND = frozenset(
    b"""value values val text data string str s default content parameters params args argv result output input new old
    got actual expected received found current plain raw literal instance returned error exception message
    detail""".split()
) | {b""}
_PUBLIC_WORD = local(
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|0x[0-9a-fA-F]+|(?:sha\d+|md5|pk|ssh|00)[-_].*"
    r"|(?:cus|acct|org|proj|user|evt|sess|pi|ch|sub|price|prod|fc|rs|i|vol|vpc|sg|subnet|ami)[_-].*|AAAA.*|MII.*"
    r"|bc1[a-z0-9]{30,}|[13][1-9A-HJ-NP-Za-km-z]{32,33}"  # Bitcoin addresses
    # Paths, hosts, files, addresses and percent-encoding
    r"|//.*|.*/[a-z_.-]{3,}/.*|[a-z_.~-]{0,20}/[a-z].*/.*|.*\.[a-z]{2,}\d?(?:[/#].*)?"
    r"|.*%[0-9A-F]{2}.*|.*@[0-9a-f]{40}|.*(?:@v?|\d\.)\d+\.\d.*"
)
# Names of algorithms and advisories are odd too, but come in short pieces.
_LONG_RUN, _ONE_CASE = local(r"[A-Za-z0-9]{9}"), local(r"[a-z_-]+|[A-Z_]+\d{0,4}")
_HEX = local(r"[0-9a-f]+|[0-9A-F]+")
_HASH = local(r"[0-9a-f]{40}|[0-9a-f]{64}")
# The word is a name in code, or one line of a block of base64 such as a certificate.
_GOES_ON = local(r"\(|\]\{|\s?=|: |\s+as\b|(?<=[\w+/]{60})\r?\n *[A-Za-z0-9+/]{60}")
_AFTER_A_FULL_LINE = local(r"[A-Za-z0-9+/]{60}\r?\n *\+*\Z")
# Far from a cue, a word is an id if it has a prefix as ids do, or if its line says so.
_PREFIXED = local(r"[a-z]{2,10}[_/]")
_SPEAKS_OF_IDS = local(r"(?i)\b(?:ids?|uuid|hash|digest|checksum|fingerprint|certificate)\b[^\n]*\Z")
# Quotes, commas, a tag, a cell or the line's ends mark a word as a value, and not as a part of a sentence.
_OPENS_VALUE = local(rf"(?:[{QUOTES}>|\t]|, |^|\n|  ) ?\Z")
_CLOSES_VALUE = local(rf"[{QUOTES}<\t,)]| ?\||  |\r?\n|$")
_TEXT_GOES_ON = local(r"[ \t]+[\w(*./]")


def nearby_hits(data: bytes, taken: Sequence[Hit], meter: Meter) -> Iterator[Hit]:
    """`taken` is what the other rules found. A cue whose secret they found is spent."""
    starts = [*sorted(hit.start for hit in taken), sys.maxsize]
    masked = {data[hit.start : hit.end] for hit in taken}
    answered_line_end = 0
    for start, end, least in _cues_near_odd_words(data, meter):
        taken_at = starts[bisect_left(starts, end)]
        first, limit = max(0, start - thresholds.BYTES_BEFORE_A_CUE), min(taken_at, end + thresholds.BYTES_AFTER_A_CUE)
        if _ANSWERED.match(data, end) and not data.endswith(b":", 0, start):
            line_end = data.find(b"\n", end, limit)
            answered_line_end = limit if line_end < 0 else line_end
        if answered_line_end >= end:
            first, limit = start, min(limit, answered_line_end)
        found = []
        if _holds(data, end, limit, least):
            meter.left -= (limit - end) // thresholds.BYTES_READ_PER_WORK
            found = _after(data, end, limit, least, taken_at)
        if _IS_BACKWARD.search(data, start, end):
            found += _before(data, first, start, _Look.CHOSEN, 0)
        elif not found and taken_at > limit and _holds(data, first, start, least):
            found += _before(data, first, start, least, thresholds.WORDS_AFTER_A_CUE + 1)
        meter.left -= thresholds.WORK_OF_A_MASK * len(found)
        if found and _is_in_a_word_list(data, start, masked):
            found = [hit for hit in found if hit.trust is Trust.CUED or _look(data[hit.start : hit.end]) > _Look.CHOSEN]
        masked.update(data[hit.start : hit.end] for hit in found)
        yield from found


def _is_in_a_word_list(data: bytes, cue_start: int, masked: set[bytes]) -> bool:
    """Whether words shaped like passwords are ordinary before a cue. Random ones are so in any log, and don't count."""
    words = set(_LONG_WORDS.findall(data, max(0, cue_start - thresholds.BYTES_AFTER_A_CUE), cue_start))
    look_alikes = sum(_look(word) is _Look.CHOSEN and _core(word) not in masked for word in words)
    return look_alikes >= thresholds.LOOK_ALIKES_OF_A_CROWD


def _cues_near_odd_words(data: bytes, meter: Meter) -> Iterator[tuple[int, int, _Look]]:
    """Each cue's whole name, and the least that a word must look like to go with it."""
    at, odd_at = 0, -1
    # Cues come in crowds, so what lies around them is read once: up to where, and where it last held anything.
    read_to, held_at = 0, -1
    while cue := meter.next_match(_cues, data, at):
        cue_start, cue_end = cue.start(), cue.start() + len(cue[0].rstrip(b"\t( ="))
        if odd_at < (earliest := max(0, cue_start - thresholds.BYTES_BEFORE_A_CUE)):
            if not (odd := _odd_places(data, earliest)):
                return
            odd_at = odd.start()
        if (at := odd_at - thresholds.BYTES_AFTER_A_CUE - _LONGEST_NAME_PART) > cue_end:
            continue
        limit = cue_end + _LONGEST_NAME_PART + thresholds.BYTES_AFTER_A_CUE
        if limit > read_to:
            first, read_to = max(earliest, read_to), limit + thresholds.BYTES_BEFORE_A_CUE
            held_at = read_to if _holds(data, first, read_to, _Look.CHOSEN) else held_at
        if held_at < earliest:
            at = cue_end
            continue
        if at := _end_of_encoded(data, cue_start, cue_end):
            continue
        start, at = _whole_name(data, cue_start, cue_end)
        least = _least_look(data[start:at], cue_end - start)
        if least and not _after_a_public_word(data, start, at):
            yield start, at, least


def _end_of_encoded(data: bytes, start: int, end: int) -> int:
    """Where the base64 ends in which a cue's letters stand by chance, or else 0."""
    left = _BASE64_PART.match(data[max(0, start - thresholds.SHORTEST_KEY) : start][::-1])
    right = _BASE64_PART.match(data, end, end + thresholds.SHORTEST_KEY)
    around = left[0][::-1] + right[0] if left and right else b""
    is_unbroken = len(around) == 2 * thresholds.SHORTEST_KEY and around.isalnum()
    is_encoded = is_unbroken or (len(around) >= thresholds.SHORTEST_KEY and is_random(around))
    rest = _BASE64_PART.match(data, end) if is_encoded else None
    return rest.end() if rest else 0


def _whole_name(data: bytes, start: int, end: int) -> tuple[int, int]:
    left, right = _NAME_PART.match(data[max(0, start - _LONGEST_NAME_PART) : start][::-1]), _NAME_PART.match(data, end)
    return start - (left.end() if left else 0), right.end() if right else end


def _after_a_public_word(data: bytes, start: int, end: int) -> bool:
    """In prose the word before belongs to the name: "page token"."""
    words = data[max(0, start - thresholds.SHORTEST_KEY) : end]
    return data[start - 1 : start] == b" " and is_not_credential(words.decode(errors="replace"))


@lru_cache(4096)
def _least_look(name: bytes, cue_end: int) -> _Look | None:
    """None, if the rest of the name says that it is about a secret, and holds none."""
    # Of several cues in one name, the last says what it holds.
    while (later := _cues(name, cue_end - 1)) and later.end() > cue_end:
        cue_end = later.end()
    rest, text = name[cue_end:].removeprefix(b"s"), name.decode(errors="replace")
    if rest[:1].islower() or rest.startswith(b"--") or describes(rest.decode(errors="replace")):
        return None
    if is_not_credential(text) or _IS_A_VALUE.fullmatch(name):
        return None
    return _Look.CHOSEN if _IS_PASSWORD.search(name) else _Look.HEX


def _core(word: bytes) -> bytes:
    """Without the marks of the sentence, the emphasis or the diff around it."""
    word = word.lstrip(b"+-.").removesuffix(b"+").rstrip(b".*")
    return word[1:-1] if word[:1] == word[-1:] == b"_" and word[1:2] != b"_" else word


@lru_cache(16384)
def _look(written: bytes) -> _Look:
    # Programs shorten a long value in its middle.
    word = _core(written[: thresholds.JUDGED_BYTES]).replace(b"...", b"")
    if len(word) < thresholds.SHORTEST_PASSWORD or not _IS_ODD.search(word) or _PUBLIC_WORD.fullmatch(word):
        return _Look.NOT
    if grade(word) is Grade.RANDOM and _LONG_RUN.search(word) and not _ONE_CASE.fullmatch(word):
        return _Look.HEX if _HEX.fullmatch(word) else _Look.STRIKING
    if is_chosen(word):
        return _Look.STRIKING if word[:1].isupper() and word[-1] in b"!@#$%*" else _Look.CHOSEN
    is_generated = len(word) >= thresholds.SHORTEST_GENERATED and word.isalnum() and not _ONE_CASE.fullmatch(word)
    if (is_generated and is_random(word) and grade(word) >= Grade.MIXED) or is_passphrase(word):
        return _Look.CHOSEN
    return _Look.NOT


def _holds(data: bytes, start: int, end: int, least: _Look) -> bool:
    """A quick test that spares most cues the reading word by word."""
    words = _LONG_WORDS.findall(_BYTES.sub(b" ", data[start : end + thresholds.SPELLED_BYTES]))
    return max(map(_look, words), default=_Look.NOT) >= least


def _words(data: bytes, start: int, limit: int) -> Iterator[tuple[int, int]]:
    """The words that start before `limit`."""
    for token in _TOKENS.finditer(data, start, limit + thresholds.LONGEST_SWEPT):
        if token.start() >= limit:
            return
        if (word := token["word"]) and (core := _core(word)):
            first = token.start() + word.find(core)
            yield first, first + len(core)


def _after(data: bytes, cue_end: int, limit: int, least: _Look, taken_at: int) -> list[Hit]:
    found: list[Hit] = []
    distance = 0
    for start, end in _words(data, cue_end, limit + 1):
        if end > taken_at:
            is_another_cues = found and _cues(data[found[-1].end : start], 0)
            return found if is_another_cues else []
        if _could_be_secret(data, start, end, least, distance):
            is_firm = distance <= (thresholds.WORDS_AFTER_A_FIRM_CUE if is_random(data[start:end]) else 0)
            is_firm = is_firm and _label(data, start) in _BLAND
            found.append(Hit(start, end, GUESSED, trust=Trust.CUED if is_firm else Trust.GUESSED))
        elif _HAS_LETTERS.search(data, start, end):
            distance += 1
            if distance > thresholds.WORDS_BEFORE_A_STRIKING_WORD:
                break
    return found


def _before(data: bytes, first: int, cue_start: int, least: _Look, distance: int) -> list[Hit]:
    """A cue that is made to follow its secret is firm."""
    trust = Trust.GUESSED if distance else Trust.CUED
    return [
        Hit(start, end, GUESSED, trust=trust)
        for start, end in _words(data, first, cue_start)
        if (start > first or not first) and end <= cue_start and _could_be_secret(data, start, end, least, distance)
    ]


def _could_be_secret(data: bytes, start: int, end: int, least: _Look, distance: int) -> bool:
    if (look := _look(word := data[start : min(end, start + thresholds.JUDGED_BYTES)])) < least:
        return False
    # Far from a password's cue, a word that is not striking must at least be set off as a value.
    needs_more = look < _Look.STRIKING and distance > thresholds.WORDS_AFTER_A_CUE
    if needs_more and not (least is _Look.CHOSEN and _is_set_off(data, start, end)):
        return False
    if _GOES_ON.match(data, end) or data.endswith((b"#", b"\\", b"%", b"&"), 0, start):
        return False
    if is_passphrase(word) and _is_one_of_a_family(data, start, end):
        return False
    is_close = distance <= thresholds.WORDS_AFTER_A_FIRM_CUE
    if _HASH.fullmatch(word) and (not is_close or _TEXT_GOES_ON.match(data, end)):
        return False
    before = max(0, start - thresholds.BYTES_BEFORE_A_CUE), start
    if _AFTER_A_FULL_LINE.search(data, *before):
        return False
    if not is_close and (_PREFIXED.match(word) or _SPEAKS_OF_IDS.search(data, *before)):
        return False
    # Farther from the cue, a word with a label of its own is something else.
    label = _label(data, start)
    return label not in _PUBLIC and (is_close or label in _BLAND)


def _is_set_off(data: bytes, start: int, end: int) -> bool:
    return bool(_OPENS_VALUE.search(data, max(0, start - 3), start) and _CLOSES_VALUE.match(data, end))


def _is_one_of_a_family(data: bytes, start: int, end: int) -> bool:
    """Names of packages, classes and options share their words with their neighbours, and a passphrase doesn't."""
    word, reach = data[start:end], thresholds.BYTES_BEFORE_A_CUE
    around = data[max(0, start - reach) : end + reach].replace(word, b" ")
    words = words_of(word)
    return len(set(words)) < len(words) or not set(words).isdisjoint(words_of(around))


def _label(data: bytes, start: int) -> bytes:
    """The last word of the name that stands right before a word. A mere word before it counts only if it is public."""
    if not (label := _LABEL.search(data, max(0, start - 56), start)):
        return b""
    last = words_of(label[1])[-1]
    is_cue = _cues(label[1], 0) and last not in _PUBLIC
    return b"" if is_cue or (label[2] and last not in _PUBLIC) else last
