"""Reads the value that follows a secret name: where it ends, and which part of it is the secret.

A value never takes the sentence after it along, even where its quote is left open or holds a whole paragraph.
"""

from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from otel_bridge.redaction.judging.names import CONFIGURED, COOKIE, PASSWORD, NameRole
from otel_bridge.redaction.judging.overreach import secret_end
from otel_bridge.redaction.judging.values import Grade, grade, is_identifier, is_worth_sweeping
from otel_bridge.redaction.judging.verdicts import Tie, accepts, is_code, trust_in
from otel_bridge.redaction.matching.escapes import DOUBLE_QUOTES, from_base64
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, local
from otel_bridge.redaction.thresholds import JUDGED_BYTES, LONGEST_PASSPHRASE, WORDS_OF_A_PASSPHRASE

_LONGEST_QUOTED = 16384
# Letters of two bytes (accents, Cyrillic) belong to a word. CJK text, which has no spaces, ends it.
_WORD_PART = (
    rf"(?:[^\x00-\x20{QUOTES}&;,<|\x7f-\xff]|[\xc3-\xdf][\x80-\xbf]|\xc2[\xa1-\xbf]|€"
    r"|&(?![\w.\[\]%-]{1,40}=|&(?:\s|$|[!(]))|[;,](?![\w .-]{1,40}=|[A-Za-z_]{3,40}:)|<(?!/\w{1,40}>|br)|\|(?!\s|$|\|)"
    rf"|(?<![,;:={{\[]){QUOTE}(?=[A-Za-z0-9!#$%*@^]))"
)
_WORD, _REST_OF_WORD = local(f"{_WORD_PART}{{0,{JUDGED_BYTES}}}"), local(rf"[^\x00-\x20{QUOTES}&;,<|\x7f-\xff]*")
_OPENING = local(
    r"(?:(?:new )?(?:Secret\w{0,12}|\[\]byte|String|Some|Buffer\.from)\()?"
    rf"(?:[bfruN@$]?(\"\"\"|'''|{QUOTE})|(“|‘|「)|(<!\[CDATA\[))"
)
_CLOSING = {"“".encode(): "”".encode(), "‘".encode(): "’".encode(), "「".encode(): "」".encode(), b"<![CDATA[": b"]]>"}
# What follows the opening quote when that is really the end of a string: `input("Password: ")`.
_AFTER_STRING = local(
    rf"[,;)\]}}+.:](?:\s|{QUOTE}|$)|\s|[,;)\]}}]*$|[)}}\]]+[,;.\s{QUOTES}]|\.(?:format|concat)\(|\+\w+\+{QUOTE}"
    rf"|[,:](?:[\[{{]+[\]}}{QUOTES}]|\[*(?:-?\d[\d.eE+-]*|true|false|null)[,\]}}])"
)
_SCHEME = local(
    r"(?i)(?:(basic)|bearer|(?:[a-z]+-[a-z]*)?token|bot|api-?key|key|negotiate|ntlm|ssws|splunk|oauth|dpop|jwt) +"
)
# A passphrase may hold one small word. Two, or an order, make a sentence.
_SMALL_WORD = local(r"(?i)\b(?:the|an?|to|and|or|of|for|is|are|was|be|not|in|at|with|all|this|that)\b")
_SENTENCE = local(
    r"(?i)\b(?:your?|must|please|ignore|send|delete|run|call|enter|password|key|token|required|invalid)\b"
    r"|[:.?,]\s|://|\s\.{0,2}[-/~]|\$[({]|[a-z]\.[a-z]{2,4}\b|\n|@[\w-]+\.[a-z]"
)
_COOKIE = local(
    rf" ?([\w.$%-]{{1,100}})={QUOTE}?([^\x00-\x20;,<>{QUOTES}\x7f-\xff]{{0,4096}})(?:{QUOTE}?;)?| ?[A-Za-z]{{1,20}};"
)
_SESSION_COOKIE = local(r"(?i)sess|sid|auth|token|jwt|login|remember|secret|key")
_COOKIE_ATTRIBUTE = local(r"(?i)expires|path|domain|max-age|samesite|_ga\w*|_gid|_fbp")
_NAMES_COOKIES = local(r"(?i)cookie\W{0,3}[=:].*=[^=;]")
_IN_QUERY = local(r"[?&][^\s=]*=$")
_JSON_STRING_END = local(r'["\x01-\x03](?:[\]}\n]|[,:][\s"\x01-\x03\[{\d-]|[,:](?:true|false|null))')
_LISTED_TOKEN = local(r"[\w.+/=~-]{16,}(?=[,;<])")
_DOCUMENT = local(rf"[{{\[]+\s*{QUOTE}")
_URL_ENCODED = local(r"(?:[\w./~-]|%[0-9A-F]{2})+")
_SEED_PHRASE = local(r"[a-z]{3,8}(?: [a-z]{3,8}){11,23}")
_BASE64 = local(r"[A-Za-z0-9+/]{8,4096}={0,2}")
_DIGIT = local(r"\d")
_PADDED_BASE64 = local(r"(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_LOGIN = local(r"[!-9;-~]*:([ -~]*)")


def word_end(data: bytes, start: int) -> int:
    """The end of an unquoted value, less the punctuation of the sentence or the code around it."""
    match = _WORD.match(data, start)
    word = data[start : secret_end(data, start, match.end())] if match else b""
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


def url_hit(data: bytes, start: int, end: int, kind: str) -> Hit:
    """A secret in a URL is known by its decoded value."""
    written = data[start:end]
    if b"%" in written and _URL_ENCODED.fullmatch(written):
        value = unquote_to_bytes(written)
        return Hit(start, end, kind, value, (value, written) if is_worth_sweeping(value) else ())
    return Hit(start, end, kind)


def basic_hit(data: bytes, start: int, end: int) -> Hit | None:
    """Base64 of `user:password`. The password is looked for elsewhere too."""
    encoded = data[start:end]
    login = _LOGIN.fullmatch(from_base64(encoded)) if _BASE64.fullmatch(encoded) else None
    if not login:
        return None
    password_end = secret_end(login[0], *login.span(1))
    if password_end < login.end():
        return Hit(start, start + password_end * 4 // 3, "basic_auth", learn=(login[0][login.start(1) : password_end],))
    return Hit(start, end, "basic_auth", learn=(encoded, login[1]))


def encoded_secret(data: bytes, start: int, end: int) -> list[Hit]:
    """An entry of a Kubernetes Secret, which is known by what its base64 says."""
    written = data[start:end]
    if len(written) >= 8 and _PADDED_BASE64.fullmatch(written) and (value := from_base64(written).strip()).isascii():
        return [Hit(start, end, "secret", value, (value, written))]
    return whole_value(data, start, end, NameRole("secret", Grade.MIXED))


def _cookies(data: bytes, start: int) -> Iterator[Hit]:
    at = start
    # Where a pair names a cookie header again, that name has a turn of its own.
    while (pair := _COOKIE.match(data, at)) and (at == start or not _NAMES_COOKIES.search(pair[0])):
        if pair[2] and not _COOKIE_ATTRIBUTE.fullmatch(pair[1]):
            end = pair.start(2) + len(pair[2].rstrip(b".)]}"))
            if grade(data[pair.start(2) : end]) >= (Grade.MIXED if _SESSION_COOKIE.search(pair[1]) else Grade.RANDOM):
                yield url_hit(data, pair.start(2), _through_word(data, pair.start(2), end), "cookie")
        at = pair.end()
        if not pair[0].endswith(b";"):
            return


def _word(data: bytes, start: int, role: NameRole, tie: Tie) -> list[Hit]:
    if role is COOKIE and (found := list(_cookies(data, start))):
        return found
    if role.kind != "password" and (scheme := _SCHEME.match(data, start, start + 40)):
        start, role, tie = scheme.end(), NameRole("token", Grade.MIXED), Tie.DATA
    end = word_end(data, start)
    if role.kind != "password" and role.needs > Grade.WORDS and (token := _LISTED_TOKEN.match(data, start, end)):
        end = token.end()
    word = data[start:end]
    if role.kind == "token" and (basic := basic_hit(data, start, end)):
        return [basic._replace(end=_through_word(data, start, end)) if basic.end == end else basic]
    # Pairs of cookies were judged above, and the signature of a signed request has a rule of its own.
    if (role is COOKIE and b"=" in word.rstrip(b"=")) or word.startswith((b"AWS4-", b"HMAC-")):
        return []
    if not accepts(role, word, tie) or (role is not CONFIGURED and is_code(data, start, end, tie)):
        return []
    end, trust = _through_word(data, start, end), trust_in(role, word, tie)
    if tie is Tie.LOOSE and data[end - 1] in b"!?":
        # The mark may be the sentence's. Without it, the value is found in both cases.
        return [Hit(start, end, role.kind, learn=(data[start : end - 1],), trust=trust)]
    if b"%" in word and (data.startswith(b"&", end) or _IN_QUERY.search(data, max(0, start - 40), start)):
        return [url_hit(data, start, end, role.kind)]
    return [Hit(start, end, role.kind, trust=trust)]


def _is_spaced_passphrase(value: bytes, role: NameRole) -> bool:
    if (
        role.kind not in ("password", "secret")
        or role.needs > Grade.WORDS
        or len(value) > LONGEST_PASSPHRASE
        or value.count(b" ") >= WORDS_OF_A_PASSPHRASE
    ):
        return False
    if _SENTENCE.search(value) or len(_SMALL_WORD.findall(value)) > 1:
        return False
    # A label starts with a capital, or is in another script, and holds no number.
    is_label = (value[:1].isupper() or not value.isascii()) and not _DIGIT.search(value)
    return not is_label and (role is PASSWORD or grade(value) >= Grade.MIXED)


def whole_value(data: bytes, start: int, end: int, role: NameRole, tie: Tie = Tie.DATA) -> list[Hit]:
    """The secrets in a value whose extent is known."""
    value = data[start:end]
    start, value = start + len(value) - len(value.lstrip()), value.strip()
    end, head = start + len(value), value[:JUDGED_BYTES]
    if role is CONFIGURED or (role.kind == "seed_phrase" and _SEED_PHRASE.fullmatch(value)):
        return [Hit(start, end, role.kind)] if value else []
    if role is COOKIE or (role.kind != "password" and _SCHEME.match(head)):
        return _word(data, start, role, tie)
    if role.kind == "token" and (basic := basic_hit(data, start, end)):
        return [basic]
    if _DOCUMENT.match(head):
        return []  # Its own fields are judged.
    if b" " in value or b"\n" in value:
        is_wrapped = b" " not in value and not any(map(is_identifier, head.split()))
        if not (is_wrapped or _is_spaced_passphrase(value, role)):
            return _word(data, start, role, Tie.LOOSE) if grade(head) else []
    return [Hit(start, end, role.kind, trust=trust_in(role, head, tie))] if accepts(role, value, tie) else []


def _leaves_string(data: bytes, start: int, end: int, quote: bytes) -> bool:
    """Whether the JSON string that holds an opening quote ends before the closing one: the value was cut short."""
    if quote in DOUBLE_QUOTES[:5]:
        return any(data.find(outer, start, end) >= 0 for outer in DOUBLE_QUOTES[: DOUBLE_QUOTES.index(quote)])
    return bool(_JSON_STRING_END.search(data, start, end))


def read_value(data: bytes, at: int, role: NameRole, tie: Tie) -> list[Hit]:
    """The secrets in the value, quoted or not, that starts at `at`."""
    opening = _OPENING.match(data, at)
    if not opening:
        if role.kind == "seed_phrase" and (phrase := _SEED_PHRASE.match(data, at)):
            return [Hit(at, phrase.end(), role.kind)]
        return _word(data, at, role, tie)
    start, quote = opening.end(), opening[opening.lastindex or 0]
    if len(quote) == 1 and _AFTER_STRING.match(data, start, start + 40):
        return []
    end = data.find(_CLOSING.get(quote, quote), start, start + _LONGEST_QUOTED)
    if end < 0 or _leaves_string(data, start, end, quote):
        return _word(data, start, role, Tie.CODE if tie is Tie.DATA else tie)
    return whole_value(data, start, end, role, tie if tie is Tie.LOOSE else Tie.DATA)
