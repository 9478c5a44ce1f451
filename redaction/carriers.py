"""Secrets that their place gives away: in URLs, headers, commands, login files and tables."""

from collections.abc import Callable, Iterator
from itertools import accumulate

from otel_bridge.redaction.decoding import from_base64
from otel_bridge.redaction.names import NAME_ENDING, PASSWORD, Names, Role
from otel_bridge.redaction.reading import basic_finding, read_value, url_finding, whole_value
from otel_bridge.redaction.rule import QUOTE, QUOTES, Finding, Rule, local, pattern_rule, searcher
from otel_bridge.redaction.values import Grade, grade
from otel_bridge.redaction.verdicts import Setting

_URL_TEXT = rf"\x00-\x20{QUOTES}<>\x7f\xe0-\xff"
_QUERY_VALUE = r"([\w%+/=.~-]{16,})"
# The rest of one command, which may go on over a line break.
_ARGUMENTS = r"(?:[ \t]+(?:\\?\r?\n[ \t]*)?[^\s|;&]+){0,24}?[ \t]+(?:\\?\r?\n[ \t]*)?"
_LONGEST_COMMAND = 2000
_PORT_AND_PATH = local(r"\d{1,5}(?:[/?#,].*)?")


def _at_each(pattern: str, read: Callable[[bytes, int, int], list[Finding]], trigger: str | None = None) -> Rule:
    """A rule that reads on from each match, or from the match's group."""
    matches = searcher(pattern)

    def find(data: bytes) -> Iterator[Finding]:
        done = 0
        for match in matches(data):
            start, end = match.span(match.re.groups)
            if start >= done:
                for finding in read(data, start, end):
                    done = finding.end
                    yield finding

    return Rule(trigger or pattern, find)


def _password_after(data: bytes, _: int, end: int) -> list[Finding]:
    return [] if data.startswith(b"-", end) else read_value(data, end, PASSWORD, Setting.DATA)


def _password_at(data: bytes, start: int, end: int) -> list[Finding]:
    return whole_value(data, start, end, PASSWORD)


def _url_password(data: bytes, start: int, end: int) -> list[Finding]:
    value = data[start:end]
    if (_PORT_AND_PATH.fullmatch(value) and not value.isdigit()) or not grade(value):
        return []
    return [url_finding(data, start, end, "password")]


def _url_token(needs: Grade, kind: str) -> Callable[[bytes, int, int], list[Finding]]:
    return lambda data, start, end: [url_finding(data, start, end, kind)] if grade(data[start:end]) >= needs else []


def _bearer(data: bytes, _: int, end: int) -> list[Finding]:
    return [
        found
        for found in read_value(data, end, Role("token", Grade.MIXED), Setting.DATA)
        if found.end - found.start >= 12
    ]


def _basic(data: bytes, start: int, end: int) -> list[Finding]:
    return [found] if (found := basic_finding(data, start, end)) else []


def _option(programs: str, flag: str) -> Rule:
    """The password after `flag`, which means something else to other programs."""
    option = local(rf"{_ARGUMENTS}{flag}")

    def read(data: bytes, _: int, end: int) -> list[Finding]:
        match = option.match(data, end, end + _LONGEST_COMMAND)
        return _password_after(data, end, match.end()) if match else []

    return _at_each(rf"\b(?:{programs})\b", read, rf"\b(?:{programs}) +(?:-|[^-\n]*\s-)")


_SECRET_KIND = rf"\bkind{QUOTE}?: ?{QUOTE}?Secret\b"
_IS_SECRET = local(_SECRET_KIND)
_data_blocks = searcher(rf"\b(?:data|stringData){QUOTE}?:[ ]?(?:\{{|\r?\n)")
_DATA_ENTRY = local(rf"(\s*){QUOTE}?[\w.-]{{1,253}}{QUOTE}?: ?{QUOTE}?([^\s,}}{QUOTES}]+){QUOTE}?,?")
_BASE64 = local(r"(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def encoded_secret(data: bytes, start: int, end: int) -> list[Finding]:
    """An entry of a Kubernetes Secret, which is known by what its base64 says."""
    written = data[start:end]
    if len(written) >= 8 and _BASE64.fullmatch(written) and (value := from_base64(written).strip()).isascii():
        return [Finding(start, end, "secret", value, (value, written))]
    return whole_value(data, start, end, Role("secret", Grade.MIXED))


def _kubernetes_secrets(data: bytes) -> Iterator[Finding]:
    offset = 0
    for document in data.split(b"\n---"):
        at = 0
        for block in _data_blocks(document) if _IS_SECRET.search(document) else ():
            if block.end() < at:
                continue
            at, indent = block.end(), None
            while (entry := _DATA_ENTRY.match(document, at)) and indent in (None, entry[1].lstrip(b"\r\n")):
                yield from encoded_secret(data, offset + entry.start(2), offset + entry.end(2))
                at, indent = entry.end(), None if block[0].endswith(b"{") else entry[1].lstrip(b"\r\n")
        offset += len(document) + 4


_HEADING = rf"(?i)[,|\t][ *\"\x01]*[\w -]*{NAME_ENDING}[ *\"\x01]*(?:[,|\t].*)?\r?\n.*[,|\t]"
_HEADING_CELL = local(r"([\w .-]{0,60})")
_CELL = local(rf"[\s*]*{QUOTE}?([^\s{QUOTES}]*)")
_headings = searcher(rf"(?i)(?:[,|\t][ *\"\x01]*[\w -]*{NAME_ENDING}[ *\"\x01]*(?:[,|\t\r\n]))")


def _column_roles(heading: bytes, delimiter: bytes, names: Names) -> list[Role | None]:
    # A table inside a JSON string begins after that string's quote.
    first, *others = heading.split(delimiter)
    cells = [
        _HEADING_CELL.fullmatch(cell.strip(b' \t\r\n*"\x01'))
        for cell in [first.strip(b'"').rpartition(b'"')[2], *others]
    ]
    return [cell and names.role(cell[1].decode()) for cell in cells] if all(cells[1:]) else []


def _table_columns(data: bytes, names: Names) -> Iterator[Finding]:
    """The cells under a secret heading, in CSV, tab-separated and Markdown tables."""
    at = 0
    for match in _headings(data):
        if match.start() < at:
            continue
        delimiter, line_start = match[0][:1], data.rfind(b"\n", max(0, at - 1), match.start()) + 1
        if not (at := data.find(b"\n", match.start()) + 1):
            return
        roles = _column_roles(data[line_start:at], delimiter, names)
        while any(roles) and at < len(data):
            end = data.find(b"\n", at) + 1 or len(data)
            cells = data[at:end].split(delimiter, len(roles) - 1)
            if len(cells) < len(roles):
                break
            for role, start, cell in zip(
                roles, accumulate((len(cell) + 1 for cell in cells), initial=at), cells, strict=False
            ):
                if role and (word := _CELL.match(cell)):
                    yield from whole_value(data, start + word.start(1), start + word.end(1), role, Setting.LOOSE)
            at = end


def carrier_rules(names: Names) -> list[Rule]:
    sql_password = rf"(?i)\bidentified (?:with \w+ )?by {QUOTE}"
    return [
        _at_each(rf"://[^{_URL_TEXT}:/?#]*:([^{_URL_TEXT}/?,]+|[^{_URL_TEXT}@:]+)@[\w\[$<{{]", _url_password),
        _at_each(r"://([\w.~%-]{20,}):?@\w", _url_token(Grade.RANDOM, "token"), r"://[\w.~%-]+:?@"),
        _at_each(rf"\w:([^{_URL_TEXT}:]+)@(?:tcp|unix)\(", _url_password, r"@(?:tcp|unix)\("),
        _at_each(rf"jdbc:oracle:\w+:\w+/([^{_URL_TEXT}@]+)@", _url_password),
        _at_each(
            rf"(?i)(?:[?&](?:x-amz-|x-goog-|oauth_)?sig(?:nature)?|, ?Signature|oauth_signature)="
            rf"{QUOTE}?{_QUERY_VALUE}",
            _url_token(Grade.MIXED, "signature"),
            r"(?i)sig(?:nature)?=",
        ),
        _at_each(
            r"[?&](?:key|code|appid)=([\w%.~=-]{20,})", _url_token(Grade.RANDOM, "token"), r"[?&](?:key|code|appid)="
        ),
        _at_each(r"\b[Bb]earer +", _bearer, r"[Bb]earer +[!-~]{6}"),
        _at_each(r"\bBasic +([A-Za-z0-9+/]{8,}={0,2})", _basic, r"Basic +[A-Za-z0-9+/]{6}"),
        # An AWS secret has no prefix, but seldom stands far from its id.
        pattern_rule(
            "aws_secret_key",
            rf"A[KS]IA[A-Z0-9]{{16}}[\s,:;|/{QUOTES}]{{1,8}}?([A-Za-z0-9+/]{{40}})(?:$|[^A-Za-z0-9+/])",
            lambda value: not value.islower(),
            trigger="A[KS]IA[A-Z0-9]{6}",
        ),
        _option("mysql|mysqldump|mysqladmin|mariadb|7za?", r"-p(?=\S)"),
        _option("sshpass|mongo|mongosh|mongodump|(?:docker|podman|az|oc|registry) login", "-p ?"),
        _option("redis-cli", "-a "),
        _option("sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub", "-P "),
        _option("ldapsearch|ldapmodify|ldapadd", "-w "),
        _option(
            "curl|http|https|smbclient",
            rf"(?:-[a-zA-Z]{{0,3}}[uU] ?|-a |--(?:proxy-)?user[ =]|--auth[ =]){QUOTE}?[\w.@$\\{{}}-]*[:%]",
        ),
        _at_each(
            rf"\s-u {QUOTE}?([\w-]{{20,}}):[\s{QUOTES}]",
            _url_token(Grade.RANDOM, "token"),
            rf"\s-u {QUOTE}?[\w-]+:[\s{QUOTES}]",
        ),
        _at_each(r"ConvertTo-SecureString (?:-String )?", _password_after),
        _at_each(rf", ?response={QUOTE}([0-9a-f]{{32,}})", _url_token(Grade.RANDOM, "signature"), f"response={QUOTE}"),
        _option("htpasswd", r"-\w{0,4}b\w{0,4} \S+ \S+ "),
        _at_each(sql_password, lambda data, start, end: _password_after(data, start, end - 1)),
        _at_each(
            rf"(?:\b[Aa]uth ?= ?\(|Auth\(|\.login\(|Credentials?\(){QUOTE}[^\s{QUOTES}]*{QUOTE}, ?({QUOTE})",
            lambda data, start, _: _password_after(data, start, start),
        ),
        _at_each(
            rf"\b(?:machine\s+\S+|default)\s+login\s+\S+\s+password[ \t]+"
            rf"|(?:(?m:^)|[{QUOTES}]|SET )(?:requirepass|masterauth) ",
            _password_after,
        ),
        _at_each(
            rf"(?:^|[\s{QUOTES}])[\w.*-]+:(?:\d{{4,5}}|\*):[A-Za-z_*][\w*-]*:[A-Za-z_*][\w.*-]*:([^\s{QUOTES}]+)",
            _password_at,
            r":(?:\d{4,5}|\*):[\w*-]+:[\w.*-]+:",
        ),
        _at_each(rf"echo {QUOTE}?\w+:([^\s{QUOTES}]+){QUOTE}? ?\| ?(?:sudo )?chpasswd", _password_at, "chpasswd"),
        _at_each(
            rf"echo (?:-n )?{QUOTE}?([^\s{QUOTES}]+){QUOTE}? ?\| ?(?:sudo -S|[\w .:/-]+ --password-stdin)",
            _password_at,
            "sudo -S|--password-stdin",
        ),
        Rule(_SECRET_KIND, _kubernetes_secrets),
        Rule(_HEADING, lambda data: _table_columns(data, names)),
    ]
