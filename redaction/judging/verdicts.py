"""Whether the word beside a secret name is a secret, or else a variable, an expression or a part of a sentence."""

from enum import Enum, auto

from otel_bridge.redaction.judging.names import CONFIGURED, NameRole
from otel_bridge.redaction.judging.values import Grade, grade, is_address, is_identifier, is_mostly_words
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, local


class Tie(Enum):
    """How firmly the text ties a value to its name."""

    DATA = auto()  # `NAME=value`, `--name value`: nothing but a value can stand here
    CODE = auto()  # `name: value`, `name = value`: a bare word may be a variable, or the start of a sentence
    LOOSE = auto()  # `name is value`, `| name | value |`: any word can stand here


_EXPRESSION = local(
    r"[&*!(\[{]*(?P<name>(?:[A-Za-z_$]\w*(?:\??\.|->|::))*\$?[A-Za-z_]\w*)"
    rf"(?:(?P<call>[(\[<](?:[\w.,=*:/\[\]()<>{{}} -]*|[bfr]?{QUOTE}.*))|[!?]|[)\]],?)?"
)
_VARIABLE = local(r"(?i)pass|pw|secret|token|key|hash|cred|auth|user")
_VARIABLE_NAME = local(
    r"(?:[A-Z]+_)+(?:PASSWORD|PASS|SECRET|TOKEN|KEY)"
    r"|(?i:(?:x[_-])?(?:access|refresh|id|auth|api|client|session|private|secret|csrf)[_-]?(?:token|key|secret))"
)
_CALL_WITH_STRING = local(rf"[\w.(\[]*[(\[]{QUOTE}")
_ATTRIBUTE = local(r"(?i)[.>:]\w*(?:password|secret|token|key|type)$")
_LINE_END = local(rf"[ \t]*(?:$|[\r\n#{QUOTES}\xe0-\xff])")
_ARGUMENT_END = local(r"\s{0,40}[,)}]")
_UNLIKE_A_WORD = local(r"[0-9]|[A-Za-z][!@#$%^&*+]|[@#$%^&*+][A-Za-z]")
_TOKEN = local(r"[A-Za-z0-9_/+][\w.+/=~:@!$*#%|&^-]{7,}")
_SYNTAX = local(r"^[(\[{:]|`|=[A-Za-z\"']|\{\w*\}|%s")


def accepts(role: NameRole, value: bytes, setting: Tie) -> bool:
    """Whether `value` looks enough like a secret for what its name and its setting say."""
    if role is CONFIGURED:
        return value not in (b"", b"null", b"None")
    if role.kind == "pin":
        return value.isdigit() and 3 <= len(value) <= 12
    if len(value) < 3 or not (found := grade(value)) or _VARIABLE_NAME.fullmatch(value):
        return False
    is_password = role.kind == "password"
    if role.needs is Grade.WORDS and setting is not Tie.LOOSE:
        if is_password:
            return value[0] < 0xE0 or found > Grade.WORDS  # CJK words after "password:" are a sentence.
        return len(value) >= 8 and not is_address(value)
    if is_mostly_words(value) and (not _UNLIKE_A_WORD.search(value) or _SYNTAX.search(value)):
        return False
    if is_password:
        return found >= Grade.MIXED
    if value.replace(b".", b"").isdigit():
        return len(value) >= 16 and value.isdigit() and role.needs < Grade.RANDOM
    is_weak = role.needs is Grade.RANDOM or (role.needs is Grade.MIXED and setting is Tie.LOOSE)
    return found >= (Grade.RANDOM if is_weak else Grade.MIXED) and bool(_TOKEN.fullmatch(value[:200]))


def is_code(data: bytes, start: int, end: int, setting: Tie) -> bool:
    """Whether an unquoted word is an expression, or the first word of a sentence."""
    word = data[start:end]
    if not (match := _EXPRESSION.fullmatch(word)):
        return bool(_SYNTAX.match(word)) and (len(word) < 6 or is_mostly_words(word))
    name = match["name"]
    if match["call"]:
        is_closed = word[-1] in b"()]" or _CALL_WITH_STRING.match(word, match.end("name"))
        return is_mostly_words(name) or bool(name.islower() and len(name) > 1 and (is_closed or b"." in name))
    if not name.translate(None, b"_$").isalnum():
        return bool(is_mostly_words(name) or _ATTRIBUTE.search(name)) and not name[-2:].isdigit()
    if not is_identifier(name) or word.endswith(b"!"):
        return False
    is_plain_word = name.isalpha() and name[1:].islower()
    if setting is Tie.DATA:
        could_be_variable = not is_plain_word or len(name) < 6 or _VARIABLE.search(name)
        return bool(could_be_variable and _ARGUMENT_END.match(data, end))
    return not (is_plain_word and _LINE_END.match(data, end))
