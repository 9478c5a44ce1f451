"""Secrets that only the name beside them gives away: in configuration, code, markup, commands and prose."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from otel_bridge.redaction.judging.extent import read_value, whole_value, word_end
from otel_bridge.redaction.judging.names import (
    CONFIGURED,
    LONGEST_NAME,
    PASSWORD,
    QUALIFIED_ENDING,
    NameRole,
    Names,
    member_role,
)
from otel_bridge.redaction.judging.values import Grade
from otel_bridge.redaction.judging.verdicts import Tie
from otel_bridge.redaction.matching.escapes import DOUBLE_QUOTES
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Meter, Rule, local, searcher
from otel_bridge.redaction.placeholder import GUESSED

Reader = Callable[[bytes, "Site"], list[Hit]]

_GAP = r"[ \t]*"
_TYPE = r"(?::[ ]?&?[A-Za-z][\w.\[\]| ]{1,24}|[ ]string|\[\d*\])"
_ASSIGNS = (
    rf"(?::-|(?::?{QUOTE}\]?|\]|\*\*|__|</\w+>)?(?:{_TYPE} = |{_GAP}(?:=>|:=|\?=|===?|[=:]|：|＝|(?:\|\||\?\?|<-) )))"
    rf"(?:\*\* |__ |</\w+>)?{_GAP}(?:\*\*\b|<(?:b|code|strong)>)?"
)
_LABELS_VALUE = (
    rf"(?:{QUOTE}?,?\s*(?:{QUOTE}?(?:type|id|class){QUOTE}?[=:] ?{QUOTE}?\w+{QUOTE}?,?\s*)*"
    rf"{QUOTE}?(?:(?:parameter)?value|text){QUOTE}?{_GAP}[=:]\s*)"
)
_HAS_DEFAULT = rf"{QUOTE} \{{\s*(?:\w+ *= *[^\n]*\n\s*)*?default *= *"
_IN_ELEMENT = rf"(?:(?: [\w:]+={QUOTE}[^<>{QUOTES}]*{QUOTE})*>|{QUOTE}>|</\w+>\s*<(?:string|value|td|dd)>)"
_OWNER = r" (?:for|of|on|to)(?: [\w.@'\x06-]+(?:://[\w.@:/-]+['\x06]?)?){1,4}"
_VERB = (
    rf"(?:(?:{_OWNER})? (?:is now|will be|(?:I|we|you) (?:use|used|chose|set) (?:is|was)"
    rf"|(?:has been |is |was )?(?:set|reset|changed) to|is|was)[ :]|{_OWNER}:|['\x06]s "
    r"| \([a-z ]{1,20}\):|\.{2,40} ?:|\*:"
    rf"|(?: is| was)? (?:provided|generated|given|used|below|you (?:asked for|requested|wanted|need))(?:{_OWNER})?:"
    r"| (?:to|as|ist|es|est|lautet|é|è|är|er|jest|adalah|là|->|-|–|—|→) |是|为|為|は|는|은)"
)
# The start of a value that is no plain word. It keeps ordinary sentences off the slow path.
_NOT_A_WORD = rf"(?:{QUOTE}[\w!#$%&*@^]|“|「|[\w.+/~?()=-]*(?:[0-9!@#$%^&*]|(?-i:[a-z][A-Z])|-[a-z]+-[a-z]))"

_OPENS = local(f"{QUOTE}|“|「")
_BACKWARD_NAME = local(r"[\w.-]*")
_EARLIER_WORD = local(r" ([A-Za-z]{2,16})\b")
_MEMBER = local(rf"\s*(?:{QUOTE}([\w .-]{{1,60}}){QUOTE}\s*:\s*)?(({QUOTE})[^{QUOTES}]{{0,4096}}\3|[\w.]{{1,20}})\s*,?")
_NEXT_LINE = local(r"(?:[|>][+-]?)?[ \t]*\r?\n(?:\r?\n)?(?:```\w{0,12}\r?\n)?[ \t]{0,80}(- )?")
_NEXT_ITEM = local(r"[^\n]*\n[ \t]{0,80}- ")
_ENDS_SCOPE = local(rf"[a-z]{{1,5}}(?:{QUOTE}[,\]]|$)")
_REPLACED_BY = local(rf"{QUOTE} [-=]> (?={QUOTE})")
_ALONE = local(rf"{QUOTE}?[^\s:={QUOTES}]{{1,4096}}={{0,2}}{QUOTE}?,?[ \t]*(?:$|[\r\n\"\x01}}])")
_ELEMENT_TEXT = local(r"\s{0,80}([^<]{1,4096})</")
_BRACED = local(r"\{([^{}\s]{4,200})\};")
_PASSPHRASE = local(rf"(?:[a-z]{{2,12}} ){{3,23}}[a-z]{{2,12}}(?=[\r\n{QUOTES}]|$)")
_ENDS_JSON_NAME = local(r':?["\x01-\x04]\s*:\s*')
_JSON_LITERAL = local(r"\s{0,80}(-?\d[\d.eE+-]{0,200}|true|false|null)(?=[\s,\]}]|$)")
_CONTAINER = local(rf"[\[{{][\[{{\s]{{0,200}}(?:[\]}}](?!\w)|{QUOTE}|(?:-?\d[\d.eE+-]*|true|false|null)[\s,\]])")
_OPENS_TAG = local(r"<(?:\w+:)?$")
_NAMES_ELEMENT = local(rf"\b(?:name|key)={QUOTE}$")
_OPENS_CELL = local(r"(?:\||\n|^)[\w *`]*$")
_OPENS_PAIR, _CLOSES_PAIR = local(rf"[(\[]\s*b?{QUOTE}#?$"), local(r" ?[)\]]")
_LAST_CELL = local(rf"[^\s,{QUOTES}]{{1,4096}}(?=[\r\n{QUOTES}]|$)")
# The end of a message, as in "Password changed!".
_EXCLAIMED = local(r"[A-Za-z][a-z\x80-\xff]+!")
_UNPACKS = local(r"\w, (?:\w+\.)?$")
# Another flag, a name in a usage line, or a sentence about the flag.
_NO_ARGUMENT = local(
    r"[-\s]|(?:[A-Z_]+|[a-z]{1,3}|(?:flag|option|argument|parameter)s?|instead|requires|needs|when|with"
    r"|[a-z]+ (?:the|an?|is))(?:[\s\].,]|$)"
)


class Site(NamedTuple):
    """A name with a role, the text just before it, and the separator after it."""

    name: bytes
    before: bytes
    role: NameRole
    separator: bytes
    value_start: int


def _members(data: bytes, at: int, role: NameRole) -> list[Hit]:
    """The strings of a flat list or object."""
    found = []
    while member := _MEMBER.match(data, at):
        inner = role if member[1] is None else member_role(role, member[1].decode())
        if member[3] and inner:
            tie = Tie.LOOSE if member[1] is None else Tie.DATA
            found += whole_value(data, member.start(2) + 1, member.end(2) - 1, inner, tie)
        at = member.end()
        if not member[0].endswith(b","):
            break
    return found


def _lines_below(data: bytes, at: int, role: NameRole, *, is_list: bool) -> list[Hit]:
    """A value on a line of its own, or the items of a YAML list."""
    found = []
    while _ALONE.match(data, at):
        found += read_value(data, at, role, Tie.LOOSE)
        if not (is_list and (item := _NEXT_ITEM.match(data, at))):
            break
        at = item.end()
    return found


def _json_literal(data: bytes, site: Site, start: int, end: int) -> list[Hit]:
    depth = DOUBLE_QUOTES.index(site.separator.lstrip(b":")[0])
    quote = b"\\" * (2**depth - 1) + b'"'
    is_number = data[end - 1 : end].isdigit()
    return [found._replace(quote=quote) for found in whole_value(data, start, end, site.role)] if is_number else []


def _assigned(data: bytes, site: Site) -> list[Hit]:
    at, role, separator = site.value_start, site.role, site.separator
    if _ENDS_JSON_NAME.fullmatch(separator) and (literal := _JSON_LITERAL.match(data, at)):
        return _json_literal(data, site, *literal.span(1))
    if below := _NEXT_LINE.match(data, at):
        return [] if b"=" in separator else _lines_below(data, below.end(), role, is_list=bool(below[1]))
    if _CONTAINER.match(data, at):
        return _members(data, at + 1, role)
    if braced := _BRACED.match(data, at):
        return whole_value(data, *braced.span(1), role, Tie.LOOSE)
    # A comparison, a part of an ARN or a path, or the last of several variables that are assigned at once.
    is_path = separator == b":" and site.before.endswith((b":", b"/")) and b" " not in site.name
    if site.before.endswith(b"${") and data.startswith(b"?", at):
        return []  # A shell's message for a variable that is not set.
    if site.name == b"PASS" and site.before.endswith(b"--- "):
        return []  # A test that passed.
    if separator == b":" and _OPENS.match(site.before[-1:] or b'"') and _ENDS_SCOPE.match(data, at):
        return []  # A scope, such as "password:reset".
    if (
        separator.strip() in (b"||", b"??")
        or b"==" in separator
        or is_path
        or (separator == b" = " and _UNPACKS.search(site.before))
    ):
        return read_value(data, at, role, Tie.LOOSE) if _OPENS.match(data, at) else []
    if site.name.lower().endswith(b"phrase") and (words := _PASSPHRASE.match(data, at)):
        return whole_value(data, at, words.end(), role)
    is_data = separator in (b"=", b":-") or (site.name.isupper() and b":" in separator)
    found = read_value(data, at, role, Tie.DATA if is_data else Tie.CODE)
    if separator[:2] in (b"= ", b"=\t") and site.name.isupper() and not _OPENS.match(data, at):
        # To a shell the value is empty, and this word is a command. As a guess, its mask is reported.
        return [hit._replace(kind=GUESSED) for hit in found]
    # A plan shows the old value and then the new.
    if found and (arrow := _REPLACED_BY.match(data, found[-1].end)):
        found += read_value(data, arrow.end(), role, Tie.DATA)
    return found


def _labelled(data: bytes, site: Site) -> list[Hit]:
    """`name: DB_PASSWORD` and then `value: ...`."""
    _, is_value, separator = site.separator.lower().rpartition(b"value")
    if not is_value:  # What is typed into a field of a form, or else a label.
        return read_value(data, site.value_start, site.role, Tie.LOOSE)
    return _assigned(data, Site(site.name.upper(), b"", site.role, separator, site.value_start))


def _defaulted(data: bytes, site: Site) -> list[Hit]:
    """A Terraform variable."""
    return read_value(data, site.value_start, site.role, Tie.CODE)


def _listed(data: bytes, site: Site) -> list[Hit]:
    """A line of CSV that holds a name and its value."""
    cell = _LAST_CELL.match(data, site.value_start) if site.before[-1:] in b'\n"\x01\x02' else None
    return whole_value(data, cell.start(), cell.end(), site.role, Tie.LOOSE) if cell else []


def _in_element(data: bytes, site: Site) -> list[Hit]:
    is_tag = site.separator[:1] in b"> "
    if is_tag and not _OPENS_TAG.search(site.before):
        return []
    if site.before.endswith((b"/", b"#")):
        return []  # The end of a link's address.
    if data.startswith(b"<![CDATA[", site.value_start):
        return read_value(data, site.value_start, site.role, Tie.DATA)
    text = _ELEMENT_TEXT.match(data, site.value_start)
    tie = Tie.DATA if is_tag or _NAMES_ELEMENT.search(site.before) else Tie.LOOSE
    return whole_value(data, *text.span(1), site.role, tie) if text else []


def _paired(data: bytes, site: Site) -> list[Hit]:
    """`("X-Api-Key", "...")`, `["--password", "..."]`, `| password | ... |`."""
    at = site.value_start
    if b"|" not in site.separator:
        at -= 1
        closing = data.find(data[at : at + 1], at + 1, at + 4096)
        # In `{"type": "password", "label": ...}` and `"reset the password", "..."` the two are no pair.
        if site.before.removesuffix(b"#")[-1:] != site.separator[:1] or data[closing + 1 : closing + 2] == b":":
            return []
        # Nor are two neighbours in the middle of a list.
        is_bracketed = _OPENS_PAIR.search(site.before) or _CLOSES_PAIR.match(data, closing + 1)
        if not (is_bracketed or site.name.startswith(b"--")):
            return []
    elif not _OPENS_CELL.search(site.before):
        return []
    is_flag = site.name.startswith(b"--") and data[at + 1 : at + 2] != b"-"
    return read_value(data, at, site.role, Tie.DATA if is_flag else Tie.LOOSE)


def _handed_over(data: bytes, site: Site) -> list[Hit]:
    """`setPassword("...")`, and a part of a multipart form."""
    if site.separator.startswith(b"("):
        verb = site.name.rpartition(b".")[2].lower()
        is_setter = verb.startswith((b"set", b"with")) or verb in (b"password", b"apikey", b"token")
        return read_value(data, site.value_start - 1, site.role, Tie.LOOSE) if is_setter else []
    return read_value(data, site.value_start, site.role, Tie.DATA) if site.before[:-1].endswith(b"name=") else []


def _flagged(data: bytes, site: Site) -> list[Hit]:
    if not site.name.startswith(b"-") or _NO_ARGUMENT.match(data, site.value_start):
        return []
    return read_value(data, site.value_start, site.role, Tie.DATA)


def _spoken(data: bytes, site: Site) -> list[Hit]:
    """`my password is Harbour4821`, `ENV API_KEY 4f...`."""
    at, role = site.value_start, NameRole(site.role.kind, Grade.MIXED) if site.role is CONFIGURED else site.role
    if role.kind == "password" and role is not PASSWORD:
        return []  # "pass" is a verb.
    if data.startswith(b"://", at - 1):
        return []
    if _OPENS.match(data, at):
        says_so = role is PASSWORD and (site.separator.endswith((b" is ", b" to ")) or site.name == b"PASSWORD")
        return read_value(data, at, role, Tie.DATA if says_so else Tie.LOOSE)
    if not site.separator.strip():
        value = data[at : word_end(data, at)]
        if len(value) < 7 or b"=" in value.rstrip(b"=") or value.isdigit() or _EXCLAIMED.fullmatch(value):
            return []
        if role is not PASSWORD and not site.name.isupper():
            role = NameRole(role.kind, Grade.RANDOM)
    return read_value(data, at, role, Tie.LOOSE)


def _site(data: bytes, start: int, ending_end: int, end: int, names: Names) -> Site | None:
    # An ending that begins with a space takes in the word before it, if there is one.
    start += data.startswith(b" ", start) and not data[start - 1 : start].isalnum()
    behind = data[max(0, start - LONGEST_NAME) : start][::-1]
    length = match.end() if (match := _BACKWARD_NAME.match(behind)) else 0
    name = data[start - length : ending_end]
    text = name.decode(errors="replace")
    role = names.role(text)
    # In prose the word before belongs to the name: "page token".
    if text.lower() in ("token", "secret", "pass") and (earlier := _EARLIER_WORD.match(behind, length)):
        role = names.role(f"{earlier[1][::-1].decode()} {text}")
    return role and Site(name, behind[length : length + 40][::-1], role, data[ending_end:end], end)


def _rule(name: str, names: Names, ending: str, separator: str, value: str, read: Reader, lead: str = "") -> Rule:
    pattern = f"(?i){lead}({ending})({separator}){value}"
    search = searcher(pattern)

    def find(data: bytes, meter: Meter) -> Iterator[Hit]:
        at = 0
        ahead: deque[Hit] = deque()
        while match := meter.next_match(search, data, at):
            (start, ending_end), at = match.span(1), match.end(2)
            # A name within a secret is none. One between two secrets of a list or an object has its turn.
            while ahead and ahead[0].end <= start:
                ahead.popleft()
            if not (ahead and ahead[0].start <= start) and (site := _site(data, start, ending_end, at, names)):
                found = read(data, site)
                ahead.extendleft(reversed(found))
                yield from found
            at -= bool(lead)  # The space after one flag leads the next.

    return Rule(name, (pattern,), find, spans_lines=read in (_labelled, _defaulted))


def qualified_rule(names: Names) -> Rule:
    """For names such as `TOKEN_GITLAB`."""
    separator, value = rf"{QUOTE}?{_GAP}[=:]{_GAP}", rf"{QUOTE}?[\w+/-]{{6}}"
    return _rule("qualified_name", names, QUALIFIED_ENDING, separator, value, _assigned)


def field_rules(names: Names, ending: str) -> list[Rule]:
    """Rules for the names that end in the pattern `ending`."""
    spoken = rf"(?:(?:\*\*|`)?{_VERB}{_GAP}|[ \t]+)(?:\*\*|<(?:b|code|strong)>)?"
    return [
        _rule("assignment", names, ending, _ASSIGNS, "", _assigned),
        _rule("name_then_value", names, ending, _LABELS_VALUE, "", _labelled),
        _rule("terraform_default", names, ending, _HAS_DEFAULT, "", _defaulted),
        _rule("csv_pair", names, ending, ",", r"[\w!#$%&*+/@^-][^\s,]{5}", _listed),
        _rule("element", names, ending, _IN_ELEMENT, "", _in_element),
        _rule("pair", names, ending, rf"(?:{QUOTE},\s*b?{QUOTE}|(?:\*\*|`)? +\| +)", "", _paired),
        _rule("setter_or_form_part", names, ending, rf"(?:\({QUOTE}|{QUOTE}\r?\n\r?\n)", "", _handed_over),
        _rule("flag", names, ending, " ", "", _flagged, lead=rf"(?:^|[\s\[(={QUOTES}])--?[\w.-]*?"),
        _rule("sentence", names, ending, spoken, _NOT_A_WORD, _spoken),
    ]
