"""Secrets that only the name beside them gives away: in configuration, code, markup, commands and prose."""

from collections.abc import Callable, Iterator

from otel_bridge.redaction.names import CONFIGURED, LONGEST_NAME, Names, Role, member_role
from otel_bridge.redaction.reading import Setting, read_value, whole_value, word_end
from otel_bridge.redaction.rule import QUOTE, QUOTES, Finding, Rule, local, searcher
from otel_bridge.redaction.values import Grade, grade

Reader = Callable[[bytes, "Site"], list[Finding]]

_GAP = r"[ \t]*"
_TYPE = r"(?::[ ]?&?[A-Za-z][\w.\[\]| ]{1,24}|[ ]string|\[\d*\])"
_ASSIGNS = (
    rf"(?:{QUOTE}\]?|\]|\*\*|__|</\w+>)?(?:{_TYPE} = |{_GAP}(?:=>|:=|\?=|:-|===?|[=:]|：|＝))"
    rf"(?:\*\* |__ |</\w+>)?{_GAP}(?:\*\*\b|<(?:b|code|strong)>)?"
)
_LABELS_VALUE = (
    rf"(?:{QUOTE}?,?\s*(?:{QUOTE}?(?:type|id|class){QUOTE}?[=:] ?{QUOTE}?\w+{QUOTE}?,?\s*)*"
    rf"{QUOTE}?(?:parameter)?value{QUOTE}?{_GAP}[=:]\s*)"
)
_IN_ELEMENT = rf"(?:(?: [\w:]+={QUOTE}[^<>{QUOTES}]*{QUOTE})*>|{QUOTE}>|</\w+>\s*<(?:string|value|td|dd)>)"
_OWNER = r" (?:for|of|on|to)(?: [\w.@'-]+){1,4}"
_VERB = (
    rf"(?:(?:{_OWNER})? (?:is now|(?:has been |is |was )?(?:set|reset|changed) to|is|was)[ :]|{_OWNER}:"
    r"| (?:to|as|ist|es|est|lautet) |是|为|為|は|는|은)"
)
_HAS_DIGIT = rf"(?:{QUOTE}|“|「|[!-~]*[0-9!@#$%^&*+=_]|[!-~]*(?-i:[a-z][A-Z]))"

_OPENS = local(f"{QUOTE}|“|「")
_BACKWARD_NAME = local(r"[\w.-]*")
_EARLIER_WORD = local(r" ([A-Za-z]{2,16})\b")
_MEMBER = local(rf"\s*(?:{QUOTE}([\w .-]{{1,60}}){QUOTE}\s*:\s*)?(({QUOTE})[^{QUOTES}]{{0,4096}}\3|[\w.]{{1,20}})\s*,?")
_NEXT_LINE = local(r"(?:[|>][+-]?)?[ \t]*\r?\n(?:\r?\n|```\w{0,12}\r?\n)?[ \t]{0,80}(?:- )?")
_ALONE = local(rf"{QUOTE}?[^\s:={QUOTES}]{{1,4096}}={{0,2}}{QUOTE}?,?[ \t]*(?:$|[\r\n\"\x01}}])")
_ELEMENT_TEXT = local(r"\s{0,80}([^<]{1,4096})</")
_BRACED = local(r"\{([^{}\s]{4,200})\};")
_REST_OF_LINE = local(rf"[^\r\n#{QUOTES}]{{1,80}}(?=[\r\n]|$)")


class Site:
    """A name with a role, and the separator after it."""

    __slots__ = ("before", "name", "role", "separator", "value_start")

    def __init__(self, name: bytes, before: bytes, role: Role, separator: bytes, value_start: int) -> None:
        self.name, self.before, self.role, self.separator, self.value_start = name, before, role, separator, value_start


def _members(data: bytes, at: int, role: Role) -> list[Finding]:
    """The strings of a flat list or object."""
    found = []
    while member := _MEMBER.match(data, at):
        inner = role if member[1] is None else member_role(role, member[1].decode())
        if member[3] and inner:
            setting = Setting.LOOSE if member[1] is None else Setting.DATA
            found += whole_value(data, member.start(2) + 1, member.end(2) - 1, inner, setting)
        at = member.end()
        if not member[0].endswith(b","):
            break
    return found


def _assigned(data: bytes, site: Site) -> list[Finding]:
    at, role, separator = site.value_start, site.role, site.separator
    if below := _NEXT_LINE.match(data, at):
        at = below.end()
        return read_value(data, at, role, Setting.LOOSE) if b"=" not in separator and _ALONE.match(data, at) else []
    if braced := _BRACED.match(data, at):
        return whole_value(data, *braced.span(1), role, Setting.LOOSE)
    if data[at : at + 1] in (b"[", b"{") and (member := _MEMBER.match(data, at + 1)) and member.end() - at > 3:
        if member[1] or member[3]:
            return _members(data, at + 1, role)
    if b"==" in separator or (separator == b":" and site.before.endswith((b":", b"/"))):
        # A comparison with a literal, or a part of an ARN or a path.
        return read_value(data, at, role, Setting.LOOSE) if _OPENS.match(data, at) else []
    is_data = separator in (b"=", b":-") or (site.name.isupper() and b":" in separator)
    found = read_value(data, at, role, Setting.DATA if is_data else Setting.CODE)
    quote = separator[:1]
    if found and quote in b'"\x01\x02' and data[found[0].start : found[0].end].isdigit() and found[0].start == at:
        return [found[0]._replace(quote=b"\\" * (2 ** b'"\x01\x02'.index(quote) - 1) + b'"')]
    if not found and site.name.lower().endswith(b"phrase") and (line := _REST_OF_LINE.match(data, at)):
        return (
            whole_value(data, at, line.end(), role)
            if line[0].count(b" ") >= 3 and line[0].replace(b" ", b"").isalpha()
            else []
        )
    return found


def _labelled(data: bytes, site: Site) -> list[Finding]:
    """`name: DB_PASSWORD` and then `value: ...`."""
    return _assigned(data, Site(site.name.upper(), b"", site.role, b": ", site.value_start))


def _in_element(data: bytes, site: Site) -> list[Finding]:
    is_tag = site.separator[:1] in b"> "
    if is_tag and not site.before.rstrip(b"abcdefghijklmnopqrstuvwxyz:").endswith(b"<"):
        return []
    if data.startswith(b"<![CDATA[", site.value_start):
        return read_value(data, site.value_start, site.role, Setting.DATA)
    text = _ELEMENT_TEXT.match(data, site.value_start)
    return whole_value(data, *text.span(1), site.role, Setting.DATA if is_tag else Setting.LOOSE) if text else []


def _paired(data: bytes, site: Site) -> list[Finding]:
    """`("X-Api-Key", "...")`, `["--password", "..."]`, `| password | ... |`."""
    at = site.value_start
    if b"|" not in site.separator:
        at -= 1
        closing = data.find(data[at : at + 1], at + 1, at + 4096)
        # In `{"type": "password", "label": ...}` and `"reset the password", "..."` the two are no pair.
        if site.before[-1:] != site.separator[:1] or data[closing + 1 : closing + 2] == b":":
            return []
    elif not site.before.rstrip(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ *`").endswith(b"|"):
        return []
    is_flag = site.name.startswith(b"--") and data[at + 1 : at + 2] != b"-"
    return read_value(data, at, site.role, Setting.DATA if is_flag else Setting.LOOSE)


def _handed_over(data: bytes, site: Site) -> list[Finding]:
    """`setPassword("...")`, and a part of a multipart form."""
    if site.separator.startswith(b"("):
        verb = site.name.rpartition(b".")[2].lower()
        is_setter = verb.startswith((b"set", b"with")) or verb in (b"password", b"apikey", b"token")
        return read_value(data, site.value_start - 1, site.role, Setting.LOOSE) if is_setter else []
    return read_value(data, site.value_start, site.role, Setting.DATA) if site.before[:-1].endswith(b"name=") else []


def _flagged(data: bytes, site: Site) -> list[Finding]:
    at = site.value_start
    value = data[at : word_end(data, at)]
    if not site.name.startswith(b"-") or value[:1] == b"-" or (value.isalpha() and value.isupper()):
        return []
    is_prose = value in (b"flag", b"option", b"argument", b"parameter", b"instead", b"when", b"with") or len(value) in (
        2,
        3,
    )
    return [] if is_prose or site.separator != b" " else read_value(data, at, site.role, Setting.DATA)


def _spoken(data: bytes, site: Site) -> list[Finding]:
    """`my password is Harbour4821`, `ENV API_KEY 4f...`."""
    at, role = site.value_start, site.role
    is_quoted = _OPENS.match(data, at)
    says_so = site.separator.endswith((b" is ", b" to ")) or site.name == b"PASSWORD"
    if role.kind == "password" and is_quoted and says_so:
        return read_value(data, at, role, Setting.DATA)
    if role is CONFIGURED:
        role = Role(role.kind, Grade.MIXED)
    if not site.separator.strip() and not is_quoted:
        value = data[at : word_end(data, at)]
        is_weak = role.kind != "password" and not site.name.isupper() and grade(value) < Grade.RANDOM
        if (
            len(value) < 7
            or is_weak
            or b"=" in value.rstrip(b"=")
            or value.isdigit()
            or (role.needs > Grade.WORDS and role.kind == "password")
        ):
            return []
    return read_value(data, at, role, Setting.LOOSE)


def _site(data: bytes, start: int, ending_end: int, end: int, names: Names) -> Site | None:
    behind = data[max(0, start - LONGEST_NAME) : start][::-1]
    length = match.end() if (match := _BACKWARD_NAME.match(behind)) else 0
    name = data[start - length : ending_end]
    text = name.decode(errors="replace")
    role = names.role(text)
    # In prose the word before belongs to the name: "API key", "page token".
    if text.lower() in ("key", "token", "secret") and (earlier := _EARLIER_WORD.match(behind, length)):
        phrase = names.role(f"{earlier[1][::-1].decode()} {text}")
        if phrase is None or phrase.needs < Grade.RANDOM:
            role = phrase
    return role and Site(name, behind[length : length + 40][::-1], role, data[ending_end:end], end)


def _rule(names: Names, ending: str, separator: str, value: str, read: Reader) -> Rule:
    matches = searcher(f"(?i)({ending}){separator}")

    def find(data: bytes) -> Iterator[Finding]:
        done = 0
        for match in matches(data):
            start, end = match.span()
            if start >= done and (site := _site(data, start, match.end(1), end, names)):
                for finding in read(data, site):
                    done = finding.end
                    yield finding

    return Rule(f"(?i)(?:{ending}){separator}{value}", find)


def field_rules(names: Names, ending: str) -> list[Rule]:
    """Rules for the names that end in the pattern `ending`."""
    flag = _rule(names, ending, " ", "", _flagged)
    return [
        _rule(names, ending, _ASSIGNS, "", _assigned),
        _rule(names, ending, _LABELS_VALUE, "", _labelled),
        _rule(names, ending, _IN_ELEMENT, "", _in_element),
        _rule(names, ending, rf"(?:{QUOTE},\s*{QUOTE}|(?:\*\*|`)?{_GAP}\|{_GAP})", "", _paired),
        _rule(names, ending, rf"(?:\({QUOTE}|{QUOTE}\r?\n\r?\n)", "", _handed_over),
        flag._replace(trigger=rf"(?i)(?:^|\s)--?[a-z-]*(?:{ending}) "),
        _rule(names, ending, rf"(?:(?:\*\*|`)?{_VERB}{_GAP}|[ \t]+)(?:\*\*)?", _HAS_DIGIT, _spoken),
    ]
