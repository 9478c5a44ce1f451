"""How much a value looks like a secret, and whether it is safe to mask it all over a run."""

from enum import IntEnum
from functools import lru_cache

from otel_bridge.redaction.judging.ibans import is_iban
from otel_bridge.redaction.judging.language import PIECE, common_share, is_common, is_random, oddness, words_of
from otel_bridge.redaction.matching.rule import local
from otel_bridge.redaction.thresholds import (
    COMMON_SHARE_OF_A_NAME,
    JUDGED_BYTES,
    LONGEST_SWEPT,
    SHORTEST_GENERATED,
    SHORTEST_KEY,
    SHORTEST_MIXED,
    SHORTEST_PASSWORD,
    SHORTEST_SWEPT,
)


class Grade(IntEnum):
    NOTHING = 0  # a reference, a blank or a mask
    WORDS = 1  # `swordfish`, `send_money`
    MIXED = 2  # `Harbour4821`
    RANDOM = 3


_STAND_IN = local(
    r"(?s)\$\{.*|\$\([a-z].*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+(?:[A-Z][a-z]+)*|\$(?:env:|\w+(?:->|\.|\[)[A-Za-z_]{3}).*|\$\d{1,3}"
    r"|\{\{.*|[#%]?\{[\w.\[\]'\"()!: -]*\}|<[%?].*|<[\w .:/|-]*>"
    r"|%[A-Z_]+%|%[a-z_]+%|(?:[:/@]?(?:%(?:\(\w+\))?[sdvr]|\{\w*\}))+|:[a-z_]+|@[a-z_]+|__\w+__"
    r"|\[+[A-Za-z _*-]*\]+|\([a-z ]*\)|![A-Za-z]{3,9}|-----.*|ENC[\[(].*|[^A-Za-z0-9\x80-\xff]*|(?:•|●|…)+"
    r"|[\w:-]{0,12}(?:\*{3,}|\.{3}|…|(?:•)+)[\w-]{0,6}"
    r"|(?i:\[redacted.*|(?:\w{1,8}[-_]){0,2}x{3,}[x_-]*|(?:[a-z]{2,4}[-_])?(?:your|insert|replace|enter)[-_ ][a-z_ -]+"
    r"|[a-z_-]+[-_]here|your[a-z]+)"
)
_VOCABULARY = frozenset(
    b"""none null nil true false undefined yes no on off n/a na nan empty unset not blank todo tbd redacted hidden
    masked removed filtered omitted placeholder required optional missing invalid incorrect wrong expired unknown error
    failed ok valid enabled disabled set reset changed updated unchanged correct weak strong default auto include
    omit inherit same-origin str string text bytes int integer number bool boolean any object dict list char
    varchar secretstr securestring self this value input new await lambda function async data arg args env file stdin
    prompt read write user username password passwd pwd pass passphrase token key apikey bearer basic""".split()
)
_LOCATION = local(
    r"(?s)(?:[a-z][a-z0-9+.:-]{1,20}://|arn:aws|urn:|projects/[\w-]+/|[A-Za-z]:\\|~/|\.\.?/).*"
    r"|(?:/[a-z_.][a-z0-9_.-]*|/Users)(?:/(?:[a-z0-9_.-]+|(?:[A-Z][a-z]+[ _-]?)+))*/?|/(?:[a-z]{3,}|Users)/[\w./ -]*"
    r"|[\w./-]+\.(?:json|ya?ml|pem|key|txt|env|p12|crt|py|js|ts|pdf|csv|md|html|png|jpg|sh|docx|xlsx|zip|sql|log)"
    r"(?:#[\w-]+)?"
    r"|(?:npm:)?[~^v]?\d+\.(?:x|\d+\.\d+(?:-[\w./+-]+)?)|sha(?:1|256|384|512)[-:][\w+/=]{27,}"
    r"|\w+/\d{8}/[\w/-]+|0x(?:[0-9a-fA-F]{40}|[0-9a-fA-F]{1,4})|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?"
)
_ADDRESS = local(r"[\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}|(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?(?:/\S*)?")
_OBJECT_ID = local(r"(?:call|toolu|msg|chatcmpl|resp|run|req|thread|asst|file)[_-][\w-]+")
_TERM = local(
    r"(?i)(?:sha|md|aes|rsa|[hre]s|base|utf|pbkdf|argon|oauth|x|ed|curve|erc|pkcs|u?int|float|varchar|fido|tls|ipv|rfc|iso)"
    r"[-(]?\d+(?:\.\d)?\)?(?:id)?(?:[-_][a-z]+\d*)*|\d+(?:-\d+)?\+?-[a-z-]+"
)
_NAME = local(r"[\w.'/ -]+|[A-Za-z \x80-\xff-]+")
_COMMON = local(
    r"(?i)(?:p[a@][s$]{2}w[o0]rd|admin|root|test|user|guest|qwerty|welcome|letmein|changeme|secret|abcd?|example)"
    r"[_@-]?(?:\d|12|123|1234|12345|123456)?!?"
)
# Numbers, amounts, and any stretch of an account number.
_NUMERIC = local(r"[A-Z]{0,3} ?(?:\d{0,2}[A-Z]{4})?[\d .,:/+$()-]+[A-Z]{0,3}\d{0,3}")
_LETTERS_AND_DIGITS = local(r"(?=.*\d)[A-Za-z0-9]+")
_COMMAND_OR_LINK = local(r"://|\.[a-z]{2,6}/|@[a-z0-9-]+\.[a-z]{2,}$|\s-{1,2}[a-z]|^[a-z_]+[=(][a-z0-9_]+\)?$")
# A number inside a name, or a version at its end: `Ed25519PrivateKey`, `httpx2.Auth`, `SignUpV2`.
_NUMBERED_NAME = local(r"[A-Za-z_][\w.-]*(?:[A-Za-z]{2}|[Vv]\d)")
_WORDS_AND_NUMBER = local(r"[A-Za-z]{3,}(?:[-_.]?[A-Z][a-z]+|[-_.][a-z]{3,}){0,3}[-_.]?(\d{1,6})")
# These end the names of types and algorithms.
_SIZES = frozenset({16, 32, 64, 128, 192, 224, 256, 384, 512, 1024, 2048, 4096})
_HEX_RUN = local(r"(?=[0-9]*[a-f])[0-9a-f]{28}")
_WITH_SYMBOLS = local(
    r"(?!.*[$!]\d\b|.*#L\d)(?=.*\d)(?=.*[A-Za-z]{2})(?=.*[A-Za-z0-9][!@#$%^&*])[A-Za-z0-9][\w!@#$%^&*+?.-]+"
)
_JOINED_WORDS = local(r"[A-Za-z][a-z]{2,11}\d?([-_.+])(?:[A-Za-z][a-z]{2,11}\d?\1){1,7}[A-Za-z][a-z]{2,11}\d?")


def is_identifier(value: bytes) -> bool:
    """Whether it is made of words, as names in code are. A small number may follow a separator or a second word."""
    if len(value) > JUDGED_BYTES or not _NAME.fullmatch(value):
        return False
    if not value.isascii():
        return True
    digits = len(value) - len(value.translate(None, b"0123456789"))
    if digits and (digits > 2 or (value.isalnum() and digits > 1) or value[:1].isupper()):
        return False
    return len(words_of(value)) >= (2 if digits else 1) and is_mostly_words(value)


def is_mostly_words(value: bytes) -> bool:
    """Whether its letters form words, which those of a generated secret don't."""
    value = value[:JUDGED_BYTES]
    # Many pieces are a sign of their own, so words must then be the better account, and not just a possible one.
    is_in_pieces = value.isalnum() and len(PIECE.findall(value)) > 2
    return oddness(value) < 0 if is_in_pieces else not is_random(value)


def is_code_name(value: bytes) -> bool:
    """Whether it is a name of several words, though it may hold numbers that `is_identifier` doesn't allow."""
    if not _NUMBERED_NAME.fullmatch(value, 0, JUDGED_BYTES):
        return False
    words = words_of(value) if oddness(value) < 0 else []
    return len(words) > 1 and any(len(word) > 3 and is_common(word) for word in words)


def is_address(value: bytes) -> bool:
    """Whether it is an e-mail address or a host name."""
    return len(value) < JUDGED_BYTES and bool(_ADDRESS.fullmatch(value))


def is_passphrase(value: bytes) -> bool:
    """Whether it is three or more joined words, of a kind that names in code are not made of: `blue-otter-piano`."""
    if not _JOINED_WORDS.fullmatch(value) or is_address(value):
        return False
    words = words_of(value)
    return 2 * sum(map(is_common, words)) < len(words)


def is_chosen(value: bytes) -> bool:
    """Whether it is shaped as people make passwords, and unlike a name: `Harbour4821`, `Tr0ub4dor&3`."""
    if len(value) < SHORTEST_PASSWORD or grade(value) < Grade.MIXED:
        return False
    if _WITH_SYMBOLS.fullmatch(value):
        return True
    if value.isupper() or not (match := _WORDS_AND_NUMBER.fullmatch(value)):
        return False
    if value.islower() and not value.isalnum():
        return False  # Hosts and projects are named so.
    number, share = match[1], common_share(value)
    if len(number) == 1 or int(number) in _SIZES:
        return len(value) >= SHORTEST_GENERATED and not share and value[1:].islower() and b"assword" not in value
    is_plainly_written = value.isalnum() and (len(number) == 4 or value.islower())
    return share < COMMON_SHARE_OF_A_NAME or (len(value) >= SHORTEST_GENERATED and is_plainly_written)


@lru_cache(1024)
def _grade(value: bytes) -> Grade:
    name = value.lower().lstrip(b"*&[]")  # With the marks of a pointer's or an array's type.
    if name in _VOCABULARY or _STAND_IN.fullmatch(value) or _LOCATION.fullmatch(value) or is_iban(value):
        return Grade.NOTHING
    if len(value) < SHORTEST_MIXED or is_identifier(value):
        return Grade.WORDS
    if is_address(value) or _TERM.fullmatch(value) or _OBJECT_ID.fullmatch(value):
        return Grade.WORDS
    if len(value) < SHORTEST_KEY or value.isdigit() or b" " in value or not value.isascii():
        return Grade.MIXED
    return Grade.RANDOM if is_random(value) or _HEX_RUN.search(value) else Grade.MIXED


def grade(value: bytes) -> Grade:
    return _grade(value[:JUDGED_BYTES])


def is_worth_sweeping(value: bytes) -> bool:
    """Text can declare anything a password. Whatever could be evidence, or occur by chance, is not swept."""
    if not SHORTEST_SWEPT <= len(value) <= LONGEST_SWEPT or len(set(value)) < 5:
        return False
    head = value[:JUDGED_BYTES]
    if _COMMON.fullmatch(head) or _NUMERIC.fullmatch(head) or _COMMAND_OR_LINK.search(value):
        return False
    if is_iban(head.upper() if head.islower() else head):
        return False
    # A generated password can read as words by chance, while a name this long hardly holds a digit and no separator.
    if len(head) >= SHORTEST_GENERATED and _LETTERS_AND_DIGITS.fullmatch(head):
        return True
    if is_passphrase(head):
        return b"_" not in head  # Tools are named so.
    if is_identifier(head.strip(b".,:;!?()[]<>'\"")) or (head[:-1].isalpha() and head.islower() and len(head) < 16):
        return False
    return any(grade(word) >= Grade.MIXED and not _NUMERIC.fullmatch(word) for word in head.split())
