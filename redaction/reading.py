"""Reads the value that follows a secret name: where it ends, and which part of it is the secret.

A value never takes the sentence after it along, even where its quote is left open or holds a whole paragraph.
"""

from collections.abc import Iterator
from enum import Enum, auto
from urllib.parse import unquote_to_bytes

from otel_bridge.redaction.decoding import from_base64
from otel_bridge.redaction.names import CONFIGURED, COOKIE, PASSWORD, Role
from otel_bridge.redaction.rule import QUOTE, QUOTES, Finding, local
from otel_bridge.redaction.values import JUDGED_BYTES, Grade, grade, is_address, is_identifier, is_worth_sweeping


class Setting(Enum):
    """How firmly the text ties a value to its name."""

    DATA = auto()  # `NAME=value`, `--name value`: nothing but a value can stand here
    CODE = auto()  # `name: value`, `name = value`: a bare word may be a variable, or the start of a sentence
    LOOSE = auto()  # `name is value`, `| name | value |`: any word can stand here


# Letters of two bytes (accents, Cyrillic) belong to a word. CJK text, which has no spaces, ends it.
_WORD_PART = (
    rf"(?:[^\x00-\x20{QUOTES}&;,<|\x7f-\xff]|[\xc3-\xdf][\x80-\xbf]|\xc2[\xa1-\xbf]|€"
    r"|&(?![\w.\[\]%-]{1,40}=|&(?:\s|$))|[;,](?![\w .-]{1,40}=|[A-Za-z_]{3,40}:)|<(?!/\w{1,40}>|br)|\|(?!\s|$)"
    rf"|{QUOTE}(?=[A-Za-z0-9!#$%*@^]))"
)
_WORD, _REST_OF_WORD = local(f"{_WORD_PART}{{0,{JUDGED_BYTES}}}"), local(r"[^\x00-\x20\"'`&;,<|\x7f-\xff]*")
_OPENING = local(
    r"(?:(?:new )?(?:Secret\w{0,12}|\[\]byte|String|Some|Buffer\.from)\()?"
    rf"(?:[bfruN@$]?(\"\"\"|'''|{QUOTE})|(“|‘|「)|(<!\[CDATA\[))"
)
_CLOSING = {"“".encode(): "”".encode(), "‘".encode(): "’".encode(), "「".encode(): "」".encode(), b"<![CDATA[": b"]]>"}
# What follows the opening quote when that is really the end of a string: `input("Password: ")`.
_AFTER_STRING = local(rf"\s*[,;)\]}}+.:](?:\s|{QUOTE}|$)|\s|[,;)\]}}]*$|[)}}\]]+[,;.]|\.(?:format|concat)\(|\+\w+\+")
_SCHEME = local(
    r"(?i)(?:(basic)|bearer|(?:[a-z]+-[a-z]*)?token|bot|api-?key|key|negotiate|ntlm|ssws|splunk|oauth|dpop|jwt) +"
)
_EXPRESSION = local(
    r"[&*!(\[{]*(?:[A-Za-z_$][A-Za-z_]*\d{0,2}(?:\??\.|->|::))*(?P<last>[A-Za-z_]+\d{0,3}[a-z_]*)(?P<call>[(\[<].*)?[!?]?"
)
_CALLED = local(rf"[(\[<][\w.,=*:/\[\]()<> {QUOTES}-]*")
_VARIABLE = local(
    r"(?i)(?:^|_)(?:pass(?:word|wd)?|pwd?|secret|token|key)(?:$|_)|(?-i:[a-z](?:Password|Secret|Token|Key))"
)
_LINE_END = local(rf"[ \t]*(?:$|[\r\n#]|{QUOTE}|[\xe0-\xff])")
_SENTENCE = local(
    r"(?i)(?:^|\s)(?:the|an?|to|and|or|of|for|your|you|is|are|was|be|must|not|in|at|with|all|this|that|please|ignore"
    r"|send|delete|run|call|new|enter|password|key|token)(?:\s|$)|[:.?,]\s|://|\s[-/~]|\n|@[\w-]+\.[a-z]"
)
_COOKIE = local(rf" ?([\w.$%-]{{1,100}})={QUOTE}?([^\x00-\x20;,{QUOTES}\x7f-\xff]*)(?:{QUOTE}?;)?| ?[A-Za-z]{{1,20}};")
_SESSION_COOKIE = local(r"(?i)sess|sid|auth|token|jwt|login|remember|secret|key")
_COOKIE_ATTRIBUTE = local(r"(?i)expires|path|domain|max-age|samesite|_ga\w*|_gid|_fbp")
_URL_ENCODED = local(r"(?:[\w.~-]|%[0-9A-F]{2})+")
_SEED_PHRASE = local(r"[a-z]{3,8}(?: [a-z]{3,8}){11,23}")
_BASE64 = local(r"[A-Za-z0-9+/]{8,4096}={0,2}")
_LOGIN = local(r"[!-9;-~]*:([ -~]*)")


def word_end(data: bytes, start: int) -> int:
    """The end of an unquoted value, less the punctuation of the sentence or the code around it."""
    match = _WORD.match(data, start)
    word = match[0] if match else b""
    for _ in range(8):
        last = word[-1:]
        opener = {b")": b"(", b"]": b"[", b"}": b"{", b">": b"<"}.get(last)
        if not (last in (b".", b",", b";", b":", b"\\") or (opener and word.count(opener) < word.count(last))):
            break
        word = word[:-1]
    if word.endswith(b"**") and b"**" in data[max(0, start - 60) : start]:
        word = word[:-2]
    return start + len(word)


def _through_word(data: bytes, start: int, end: int) -> int:
    """A word is judged by its start. One that goes must go whole."""
    rest = _REST_OF_WORD.match(data, end) if end - start >= JUDGED_BYTES - 8 else None
    return rest.end() if rest else end


def url_finding(data: bytes, start: int, end: int, kind: str) -> Finding:
    """A secret in a URL is known by its decoded value."""
    written = data[start:end]
    if b"%" in written and _URL_ENCODED.fullmatch(written):
        value = unquote_to_bytes(written)
        return Finding(start, end, kind, value, (value, written) if is_worth_sweeping(value) else ())
    return Finding(start, end, kind)


def basic_finding(data: bytes, start: int, end: int) -> Finding | None:
    """Base64 of `user:password`. The password is looked for elsewhere too."""
    encoded = data[start:end]
    login = _LOGIN.fullmatch(from_base64(encoded)) if _BASE64.fullmatch(encoded) else None
    return Finding(start, end, "basic_auth", learn=(encoded, login[1])) if login else None


def _accepts(role: Role, value: bytes, setting: Setting) -> bool:
    if role is CONFIGURED:
        return value not in (b"", b"null", b"None")
    if role.kind == "pin":
        return value.isdigit() and 4 <= len(value) <= 12
    is_password = role.kind == "password"
    if len(value) < (3 if is_password else 6):
        return False
    needs, found = role.needs, grade(value)
    if setting is Setting.LOOSE:
        needs = max(needs, Grade.MIXED if is_password or needs is Grade.WORDS else Grade.RANDOM)
    if found is Grade.WORDS and not is_password:
        return needs is Grade.WORDS and len(value) >= 8 and not is_address(value) and not _names_a_variable(value)
    if found is Grade.WORDS:
        return needs is Grade.WORDS and not _names_a_variable(value) and (value.isascii() or value[0] < 0xE0)
    if value.replace(b".", b"").isdigit() and needs > Grade.WORDS and not is_password:
        return len(value) >= 16 and needs < Grade.RANDOM
    return found >= needs


def _names_a_variable(value: bytes) -> bool:
    return value.isupper() and b"_" in value and bool(_VARIABLE.search(value))


def _is_code(data: bytes, start: int, end: int, setting: Setting) -> bool:
    """Whether an unquoted word is an expression, or the first word of a sentence."""
    word = data[start:end]
    match = _EXPRESSION.fullmatch(word)
    if not match:
        return word[:1] in b"[{(" and len(word) < 6
    name = word[: match.end("last")].lstrip(b"&*!([{$")
    if not is_identifier(name.replace(b"->", b".").replace(b"::", b".").replace(b"?", b"")) and not (
        match["call"] and name.islower() and b"." in name
    ):
        return False
    if match["call"]:
        return bool(_CALLED.fullmatch(match["call"])) or match["call"][1:2] in b"\"'\x01\x02\x06"
    if word[-1:] == b"!" and word[:-1].isalpha():
        return False
    if b"." in name or b">" in name or b":" in name or _VARIABLE.search(name) or data[end : end + 1] in (b",", b")"):
        return True
    return setting is not Setting.DATA and not (name[1:].islower() and name.isalpha() and _LINE_END.match(data, end))


def _cookies(data: bytes, at: int) -> Iterator[Finding]:
    for _ in range(200):
        if not (pair := _COOKIE.match(data, at)):
            return
        if pair[2] and not _COOKIE_ATTRIBUTE.fullmatch(pair[1]):
            end = pair.start(2) + len(pair[2].rstrip(b".)]}"))
            if grade(data[pair.start(2) : end]) >= (Grade.MIXED if _SESSION_COOKIE.search(pair[1]) else Grade.RANDOM):
                yield url_finding(data, pair.start(2), end, "cookie")
        at = pair.end()
        if not pair[0].endswith(b";"):
            return


def _word(data: bytes, start: int, role: Role, setting: Setting) -> list[Finding]:
    if role is COOKIE and (found := list(_cookies(data, start))):
        return found
    if scheme := _SCHEME.match(data, start, start + 40):
        start, role, setting = scheme.end(), Role("token", Grade.MIXED), Setting.DATA
    end = word_end(data, start)
    if role.kind == "token" and (basic := basic_finding(data, start, end)):
        return [basic._replace(end=_through_word(data, start, end))]
    if data[start:end].startswith((b"AWS4-", b"HMAC-")):
        return []  # A scheme, whose signature has a rule of its own.
    if role is COOKIE and b"=" in data[start:end].rstrip(b"="):
        return []
    if not _accepts(role, data[start:end], setting) or (role is not CONFIGURED and _is_code(data, start, end, setting)):
        return []
    end = _through_word(data, start, end)
    if setting is Setting.LOOSE and data[end - 1] in b"!?":
        # The mark may be the sentence's. Without it, the value is found in both cases.
        return [Finding(start, end, role.kind, learn=(data[start : end - 1],))]
    if data[start - 1 : start] == b"=" and (
        data[end : end + 1] == b"&"
        or b"&" in data[max(0, start - 40) : start]
        or b"?" in data[max(0, start - 40) : start]
    ):
        return [url_finding(data, start, end, role.kind)]
    return [Finding(start, end, role.kind)]


def whole_value(data: bytes, start: int, end: int, role: Role, setting: Setting = Setting.DATA) -> list[Finding]:
    """The secrets in a value whose extent is known."""
    value = data[start:end]
    start, value = start + len(value) - len(value.lstrip()), value.strip()
    end = start + len(value)
    if role is CONFIGURED:
        return [Finding(start, end, role.kind)] if value else []
    if role is COOKIE or _SCHEME.match(value):
        return _word(data, start, role, setting)
    if _SEED_PHRASE.fullmatch(value) and role.kind == "seed_phrase":
        return [Finding(start, end, role.kind)]
    if role.kind == "token" and (basic := basic_finding(data, start, end)):
        return [basic]
    if b" " in value or b"\n" in value:
        head = value[:JUDGED_BYTES]
        is_phrase = len(value) <= 80 and value.count(b" ") < 8 and not _SENTENCE.search(head)
        if b" " not in value and not any(map(is_identifier, head.split())):
            is_phrase = True
        elif not is_phrase or role.needs > Grade.WORDS:
            return _word(data, start, role, Setting.LOOSE) if grade(head) else []
        elif role is not PASSWORD or (head[:1].isupper() and head[1:].islower() and is_identifier(head)):
            is_phrase = grade(head) >= Grade.MIXED
        if not is_phrase:
            return []
    if value[:1] in b"{[" and value[1:2] in b"\"'\x01\x02{[" and len(value) > 2:
        return []  # A nested document, whose own fields are judged.
    return [Finding(start, end, role.kind)] if _accepts(role, value, setting) else []


def read_value(data: bytes, at: int, role: Role, setting: Setting) -> list[Finding]:
    """The secrets in the value, quoted or not, that starts at `at`."""
    opening = _OPENING.match(data, at)
    if not opening:
        if role.kind == "seed_phrase" and (phrase := _SEED_PHRASE.match(data, at)):
            return [Finding(at, phrase.end(), role.kind)]
        return _word(data, at, role, setting)
    start, quote = opening.end(), opening[opening.lastindex or 0]
    if len(quote) == 1 and _AFTER_STRING.match(data, start, start + 40):
        return []
    end = data.find(_CLOSING.get(quote, quote), start, start + 65536)
    # A quote of an outer level ends the string that holds this one, so this one was cut short.
    if end < 0 or (quote in b"\x01\x02\x03" and data.find(b'"', start, end) >= 0):
        return _word(data, start, role, Setting.CODE if setting is Setting.DATA else setting)
    return whole_value(data, start, end, role, setting if setting is Setting.LOOSE else Setting.DATA)
