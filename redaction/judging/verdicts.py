"""Whether the word beside a secret name is a secret, or else a variable, an expression or a part of a sentence."""

from enum import Enum, auto

from otel_bridge.redaction.judging.language import is_random
from otel_bridge.redaction.judging.names import CONFIGURED, FOREIGN_PASSWORDS, NameRole
from otel_bridge.redaction.judging.values import (
    Grade,
    grade,
    is_address,
    is_chosen,
    is_code_name,
    is_identifier,
    is_mostly_words,
    is_passphrase,
)
from otel_bridge.redaction.matching.rule import QUOTE, Trust, local
from otel_bridge.redaction.thresholds import JUDGED_BYTES, SHORTEST_KEY, SHORTEST_PASSWORD


class Tie(Enum):
    """How firmly the text ties a value to its name."""

    DATA = auto()  # `NAME=value`, `--name value`: nothing but a value can stand here
    CODE = auto()  # `name: value`, `name = value`: a bare word may be a variable, or the start of a sentence
    LOOSE = auto()  # `name is value`, `| name | value |`: any word can stand here


_EXPRESSION = local(
    r"[&*!(\[{]*(?P<name>(?:[A-Za-z_$]\w*(?:\??\.|->|::))*\$?[A-Za-z_]\w*)"
    rf"(?:(?P<call>[(\[<](?:[\w.,=*:/\[\]()<>{{}} -]*|[bfr]?{QUOTE}.*))|[!?]|[)\]],?)?"
)
# What code has and passwords don't, even with its spaces taken out.
_CODE_MARK = local(
    r"\}[),;=}\]]|\)[),;.{=]|=>|\w::\w|[a-z!]\(\)|\(0,|[a-z]\.\w+\(|[a-z]!\(|\{\$|[a-z]\{[A-Z][a-z]{2}|,\w+\}"
    r"|[a-z]\.[A-Za-z]{3,}\+(?:\w+\.[a-z]|$)"
)
_LETTERS_AND_DIGITS = local(r"[A-Za-z0-9]{5,}")
_ENDS_AS_A_VARIABLE = local(r"[a-z0-9](?:Pwd|Pass|Password|Secret|Token|Key)$")
_VARIABLE = local(r"(?i)pass|pw|secret|token|key|hash|cred|auth|user")
_VARIABLE_NAME = local(
    r"(?:[A-Z]+_)+(?:PASSWORD|PASS|SECRET|TOKEN|KEY)"
    r"|(?i:(?:x[_-])?(?:access|refresh|id|auth|api|client|session|private|secret|csrf)[_-]?(?:token|key|secret))"
    r"|(?!my|super|top)[a-z]+(?:(?:_[a-z]+)*_|-)(?:token|key)|[A-Za-z][a-z]+(?:[A-Z][a-z]+)*(?:Token|Key)"
)
# The word for a password in some language, as a form shows it.
_CAPTION = local(
    rf"(?i)(?:[^\d!@#$%]*[ -])?(?:{FOREIGN_PASSWORDS})[^\d!@#$%]*|(?-i:[A-Z][a-z]+)(?:passwort|wachtwoord)"
    # These are too rare, or mean too much else, to be cues.
    "|(?-i:Contrasenya|Contrasinal|Cyfrinair|Fjalëkalimi?|Geslo|Lozinka|Lykilorð|Nenosiri|Palavra-(?:passe|chave)"
    "|Parol[aeă]?|Parool|Pasahitza|Pasfhocal|Pasvorto|Sandi|Slaptažodis|Wagwoord)"
)
_CALL_WITH_STRING = local(rf"[\w.(\[]*[(\[]{QUOTE}")
_ATTRIBUTE = local(r"(?i)[.>:]\w*(?:password|secret|token|key|type)$")
_LINE_END = local(rf"[ \t]*(?:$|[\r\n#\xe0-\xff]|(?<! ){QUOTE}|{QUOTE}(?!\w))")
_STARTS_SENTENCE = local(r"(?:The|An|This|Your|Use|Set|Used) [a-z]")
_ARGUMENT_END = local(r"\s{0,40}[,)}]")
_UNLIKE_A_WORD = local(r"[0-9]|[A-Za-z][!@#$%^&*+]|[@#$%^&*+][A-Za-z]")
_NUMBERED_WORD = local(r"\d+[A-Za-z]{5,}")
_ENDS_AS_A_PASSWORD = local(r"(?:\d\d|[a-z]{4}\d)[!?]?$")
_TOKEN = local(r"[A-Za-z0-9_/+][\w.+/=~:@!$*#%|&^-]{7,}")
_SYNTAX = local(r"^[(\[{:<]|^&#|\.\$|^/\^|`|=[A-Za-z\"']|\{\w*\}|%s|^[\w.]+\([\w.]*(?:[,(/]|\)[.(])|^[A-Z]\w*<[A-Za-z]")


def accepts(role: NameRole, value: bytes, tie: Tie) -> bool:
    """Whether `value` looks enough like a secret for what its name and its tie say."""
    if role is CONFIGURED:
        return value not in (b"", b"null", b"None")
    if role.kind == "pin":
        return value.isdigit() and 3 <= len(value) <= 12
    value = value[:JUDGED_BYTES]
    if len(value) < 3 or not (found := grade(value)) or (found < Grade.RANDOM and _VARIABLE_NAME.fullmatch(value)):
        return False
    is_firm = role.needs is Grade.WORDS and tie is not Tie.LOOSE
    if role.kind == "password" and role.needs is Grade.RANDOM:
        return found is Grade.RANDOM or is_chosen(value) or is_passphrase(value)
    if role.kind == "password":
        return _may_be_a_password(value, found) if is_firm else is_passphrase(value) or _is_unlike_text(value, found)
    if is_firm and value.isascii():
        is_caption = found is Grade.WORDS and value[:1].isupper() and not value.isupper()
        return len(value) >= SHORTEST_PASSWORD and not (is_caption or is_address(value) or is_code_name(value))
    if value.translate(None, b"._").isdigit():
        return len(value) >= SHORTEST_KEY and value.isdigit() and role.needs < Grade.RANDOM
    if role.kind == "secret" and tie is not Tie.LOOSE and (is_chosen(value) or is_passphrase(value)):
        return True
    if role.needs is Grade.RANDOM or (role.needs is Grade.MIXED and tie is Tie.LOOSE):
        return found is Grade.RANDOM and bool(_TOKEN.fullmatch(value))
    if role.kind in ("secret", "token") and is_passphrase(value.rpartition(b"/")[2]):
        return True
    is_numbered_word = _NUMBERED_WORD.fullmatch(value) and not is_random(value)
    return _is_unlike_text(value, found) and bool(_TOKEN.fullmatch(value)) and not is_numbered_word


def _may_be_a_password(value: bytes, found: Grade) -> bool:
    if value.isascii() or _UNLIKE_A_WORD.search(value):
        return found > Grade.WORDS or not _CAPTION.fullmatch(value)
    # Words of other scripts after "password:" are mostly a caption or a sentence.
    return value[0] < 0xE0 and value.decode(errors="replace").islower() and not _CAPTION.fullmatch(value)


def _is_unlike_text(value: bytes, found: Grade) -> bool:
    if found < Grade.MIXED:
        return False
    if not is_mostly_words(value) and value.isascii():
        return True
    return bool(_UNLIKE_A_WORD.search(value)) and not _SYNTAX.search(value) and not is_code_name(value)


def is_code(data: bytes, start: int, end: int, tie: Tie) -> bool:
    """Whether an unquoted word is an expression, or the first word of a sentence."""
    word = data[start:end]
    if _CODE_MARK.search(data, start, end + 2) and not any(map(is_random, _LETTERS_AND_DIGITS.findall(word))):
        return True
    if _STARTS_SENTENCE.match(data, start):
        return True
    if not (match := _EXPRESSION.fullmatch(word)):
        return bool(_SYNTAX.match(word)) and (len(word) < 6 or is_mostly_words(word))
    name = match["name"]
    if match["call"]:
        is_closed = word[-1] in b"()]" or _CALL_WITH_STRING.match(word, match.end("name"))
        return is_mostly_words(name) or bool(name.islower() and len(name) > 1 and (is_closed or b"." in name))
    if not name.translate(None, b"_$").isalnum():
        return bool(is_mostly_words(name) or _ATTRIBUTE.search(name)) and not name[-2:].isdigit()
    if (
        tie is not Tie.DATA
        and not _LINE_END.match(data, end)
        and (is_code_name(name) or _ENDS_AS_A_VARIABLE.search(name))
    ):
        return True
    if not is_identifier(name) or word.endswith(b"!"):
        return False
    is_plain_word = name.isalpha() and name[1:].islower()
    if tie is Tie.DATA:
        could_be_variable = not is_plain_word or len(name) < 6 or _VARIABLE.search(name)
        return bool(could_be_variable and _ARGUMENT_END.match(data, end))
    return not (is_plain_word and _LINE_END.match(data, end))


def trust_in(role: NameRole, value: bytes, tie: Tie) -> Trust:
    """Where any word could stand, a value must speak for itself in order to be learned."""
    if tie is not Tie.LOOSE or role is CONFIGURED:
        return Trust.CUED
    is_shaped = _ENDS_AS_A_PASSWORD.search(value) or is_random(value) or is_chosen(value) or is_passphrase(value)
    return Trust.CUED if is_shaped else Trust.GUESSED
