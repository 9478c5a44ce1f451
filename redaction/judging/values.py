"""How much a value looks like a secret, and whether it is safe to mask it all over a run."""

from enum import IntEnum

from otel_bridge.redaction.judging.ibans import is_iban
from otel_bridge.redaction.matching.rule import local

# Only so much of a value is looked at, which bounds the cost of each verdict.
JUDGED_BYTES = 200
_SHORTEST_SWEPT, _LONGEST_SWEPT = 8, 4096


class Grade(IntEnum):
    NOTHING = 0  # a reference, a blank or a mask
    WORDS = 1  # `swordfish`, `send_money`
    MIXED = 2  # `Harbour4821`
    RANDOM = 3


_STAND_IN = local(
    r"(?s)\$\{.*|\$\([a-z].*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+(?:[A-Z][a-z]+)*|\$(?:env:|\w+(?:->|\.|\[)[A-Za-z_]{3}).*|\$\d"
    r"|\{\{.*|[#%]?\{[\w.\[\]'\"()!: -]*\}|<[%?].*|<[\w .:/|-]*>"
    r"|%[A-Z_]+%|%[a-z_]+%|(?:[:/@]?(?:%(?:\(\w+\))?[sdvr]|\{\w*\}))+|:[a-z_]+|@[a-z_]+|__\w+__"
    r"|\[[A-Za-z _*-]*\]|\([a-z ]*\)|![A-Za-z]{3,9}|-----.*|ENC[\[(].*|[^A-Za-z0-9\x80-\xff]*|(?:•|●|…)+"
    r"|[\w-]{0,12}(?:\*{3,}|\.{3}|…|(?:•)+)[\w-]{0,6}"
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
    r"(?s)(?:[a-z][a-z0-9+.:-]{1,20}://|arn:aws|projects/[\w-]+/|[A-Za-z]:\\|~/|\.\.?/).*"
    r"|(?:/[a-z_.][a-z0-9_.-]*|/Users)(?:/(?:[a-z0-9_.-]+|(?:[A-Z][a-z]+[ _-]?)+))*/?|/(?:[a-z]{3,}|Users)/[\w./ -]*"
    r"|[\w./-]+\.(?:json|ya?ml|pem|key|txt|env|p12|crt|py|js|ts|pdf|csv|md|html|png|jpg|sh|docx|xlsx|zip|sql|log)"
    r"|\w+/\d{8}/[\w/-]+|0x[0-9a-fA-F]{40}|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?"
)
_ADDRESS = local(r"[\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}|(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?(?:/\S*)?")
_OBJECT_ID = local(r"(?:call|toolu|msg|chatcmpl|resp|run|req|thread|asst|file)[_-][\w-]+")
_TERM = local(
    r"(?i)(?:sha|md|aes|rsa|[hre]s|base|utf|pbkdf|argon|oauth|x|ed|erc|pkcs|u?int|float|varchar|fido|tls|ipv|rfc)"
    r"[-(]?\d+(?:\.\d)?\)?(?:id)?(?:[-_][a-z]+\d*)*|\d+(?:-\d+)?\+?-[a-z-]+"
)
_PIECE = local(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_NAME = local(r"[\w.'/ -]+|[A-Za-z \x80-\xff]+")
_UNSPEAKABLE = local(r"(?i)[^aeiouy]{6}|^[^aeiouy]{5}$|^.{21}")
_SYLLABLES = local(
    r"(?i)(?:[bcfgps]l|[bcdfgptw]r|[cpstw]h|s[ckmnptw]|s[cpt]r|[st]hr|s?chr?|spl|tw|kn|qu|[^aeiouq])?"
    r"[aeiouy](?:[aeiouylmnrst]|[bcdfghkpw](?![jqvxz])|qu|[jvz](?=[aeiouy])|x(?![jqvxz]))*"
)
_LONG_RUN = local("[A-Za-z0-9]{16,}")
_COMMON = local(
    r"(?i)(?:p[a@][s$]{2}w[o0]rd|admin|root|test|user|guest|qwerty|welcome|letmein|changeme|secret|abcd?|example)"
    r"[_@-]?(?:\d|12|123|1234|12345|123456)?!?"
)
# Numbers, amounts, and any stretch of an account number.
_NUMERIC = local(r"[A-Z]{0,3} ?(?:\d{0,2}[A-Z]{4})?[\d .,:/+$()-]+[A-Z]{0,3}\d{0,3}")
# A generated password can be speakable by chance, while a name this long hardly ever holds a digit and no separator.
_LETTERS_AND_DIGITS = local(r"(?=.*\d)[A-Za-z0-9]{12,}")
_COMMAND_OR_LINK = local(r"://|\.[a-z]{2,6}/|@[a-z0-9-]+\.[a-z]{2,}$|\s-{1,2}[a-z]|^[a-z_]+[=(][a-z0-9_]+\)?$")


def is_identifier(value: bytes) -> bool:
    """Whether it is made of words, as names in code are. A small number may follow a separator or a second word."""
    if len(value) > JUDGED_BYTES or not _NAME.fullmatch(value):
        return False
    if not value.isascii():
        return True
    pieces = _PIECE.findall(value)
    words = [piece for piece in pieces if not piece.isdigit()]
    digits = sum(map(len, pieces)) - (letters := sum(map(len, words)))
    if digits and (digits > 2 or len(words) < 2 or (value.isalnum() and digits > 1) or value[:1].isupper()):
        return False
    if not words or any(map(_UNSPEAKABLE.search, words)):
        return False
    if len(words) == 1 or value.islower() or value.isupper():
        return not digits or letters >= 3 * len(words)
    # Random letters also fall into pieces at their capitals, but hardly into syllables.
    odd = [word for word in words if not _SYLLABLES.fullmatch(word)]
    return letters >= 3.3 * len(words) and len(odd) <= 1 + len(words) // 8 and all(len(word) <= 4 for word in odd)


def is_mostly_words(value: bytes) -> bool:
    """Whether most of its letters form words, which those of a random secret don't."""
    words = [piece for piece in _PIECE.findall(value[:JUDGED_BYTES]) if not piece.isdigit()]
    letters = sum(map(len, words))
    spoken = sum(len(word) for word in words if len(word) >= 4 and _SYLLABLES.fullmatch(word))
    return letters >= 3.3 * len(words) and 2 * spoken > letters


def is_address(value: bytes) -> bool:
    """Whether it is an e-mail address or a host name."""
    return len(value) < JUDGED_BYTES and bool(_ADDRESS.fullmatch(value))


def grade(value: bytes) -> Grade:
    value = value[:JUDGED_BYTES]
    if value.lower() in _VOCABULARY or _STAND_IN.fullmatch(value) or _LOCATION.fullmatch(value) or is_iban(value):
        return Grade.NOTHING
    if (
        len(value) < 6
        or is_identifier(value)
        or is_address(value)
        or _TERM.fullmatch(value)
        or _OBJECT_ID.fullmatch(value)
    ):
        return Grade.WORDS
    if len(value) < 16 or value.isdigit() or b" " in value:
        return Grade.MIXED
    is_random = len(value) < 4 * len(_PIECE.findall(value)) or not all(map(is_identifier, _LONG_RUN.findall(value)))
    return Grade.RANDOM if is_random else Grade.MIXED


def is_worth_sweeping(value: bytes) -> bool:
    """Text can declare anything a password. Whatever could be evidence, or occur by chance, is not swept."""
    if not _SHORTEST_SWEPT <= len(value) <= _LONGEST_SWEPT or len(set(value)) < 5:
        return False
    head = value[:JUDGED_BYTES]
    if _COMMON.fullmatch(head) or _NUMERIC.fullmatch(head) or _COMMAND_OR_LINK.search(head):
        return False
    if is_iban(head.upper() if head.islower() else head):
        return False
    if _LETTERS_AND_DIGITS.fullmatch(head):
        return True
    if is_identifier(head.strip(b".,:;!?()[]<>'\"")) or (head[:-1].isalpha() and head.islower() and len(head) < 16):
        return False
    return any(grade(word) >= Grade.MIXED and not _NUMERIC.fullmatch(word) for word in head.split())
