"""Secrets that their place gives away: in URLs, headers, commands and login files."""

from collections.abc import Callable, Iterator

from otel_bridge.redaction.judging.extent import basic_finding, read_value, url_finding, whole_value
from otel_bridge.redaction.judging.names import PASSWORD, NameRole
from otel_bridge.redaction.judging.values import Grade, grade
from otel_bridge.redaction.judging.verdicts import Tie
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Rule, local, pattern_rule, searcher

_URL_TEXT = rf"\x00-\x20{QUOTES}<>\x7f\xe0-\xff"
_WORD = rf"[^\x00-\x20{QUOTES}\x7f-\xff]+"
_AS_PASSWORD = r" (?:as|is) (?:the|my|your|a|his|her|their) (?:\w+ )?password"
_RESET_LINK = "(?i)/(?:reset[_-]?password|password[/_-]?reset|magic[_-]?link)/"
_QUERY_VALUE = r"([\w%+/=.~-]{16,})"
# The rest of one command, which may go on over a line break.
_ARGUMENTS = r"(?:[ \t]+(?:\\?\r?\n[ \t]*)?[^\s|;&]+){0,24}?[ \t]+(?:\\?\r?\n[ \t]*)?"
_LONGEST_COMMAND = 2000
_PORT_AND_PATH = local(r"\d{1,5}(?:[/?#,].*)?")


def _at_each(pattern: str, read: Callable[[bytes, int, int], list[Hit]], trigger: str | None = None) -> Rule:
    """A rule that reads on from each match, or from the match's group."""
    matches = searcher(pattern)

    def find(data: bytes) -> Iterator[Hit]:
        done = 0
        for match in matches(data):
            start, end = match.span(match.re.groups)
            if start >= done:
                for finding in read(data, start, end):
                    done = finding.end
                    yield finding

    return Rule(trigger or pattern, find, pattern)


def _password_after(data: bytes, _: int, end: int) -> list[Hit]:
    return [] if data.startswith(b"-", end) else read_value(data, end, PASSWORD, Tie.DATA)


def _quoted_password(data: bytes, start: int, _: int) -> list[Hit]:
    return _password_after(data, start, start)


def _unless_words(data: bytes, start: int, _: int) -> list[Hit]:
    return read_value(data, start, PASSWORD, Tie.LOOSE)


def _password_at(data: bytes, start: int, end: int) -> list[Hit]:
    return whole_value(data, start, end, PASSWORD)


def _url_password(data: bytes, start: int, end: int) -> list[Hit]:
    value = data[start:end]
    if (_PORT_AND_PATH.fullmatch(value) and not value.isdigit()) or not grade(value):
        return []
    return [url_finding(data, start, end, "password")]


def _url_token(needs: Grade, kind: str) -> Callable[[bytes, int, int], list[Hit]]:
    return lambda data, start, end: [url_finding(data, start, end, kind)] if grade(data[start:end]) >= needs else []


def _bearer(data: bytes, _: int, end: int) -> list[Hit]:
    return [
        found
        for found in read_value(data, end, NameRole("token", Grade.MIXED), Tie.DATA)
        if found.end - found.start >= 12
    ]


def _basic(data: bytes, start: int, end: int) -> list[Hit]:
    return [found] if (found := basic_finding(data, start, end)) else []


def _option(programs: str, flag: str) -> Rule:
    """The password after `flag`, which means something else to other programs."""
    option = local(rf"{_ARGUMENTS}{flag}")

    def read(data: bytes, _: int, end: int) -> list[Hit]:
        match = option.match(data, end, end + _LONGEST_COMMAND)
        return _password_after(data, end, match.end()) if match else []

    return _at_each(rf"\b({programs})[ \t]", read, rf"\b(?:{programs}) +(?:-|[^-\n]*\s-)")


def carrier_rules() -> list[Rule]:
    sql_password = rf"(?i)\bidentified (?:with \w+ )?by {QUOTE}"
    return [
        _at_each(rf"://[^{_URL_TEXT}:/?#]*:([^{_URL_TEXT}/?,]+|[^{_URL_TEXT}@:]+)@[\w\[$<{{]", _url_password),
        _at_each(r"://([\w.~%-]{20,}):?@\w", _url_token(Grade.RANDOM, "token"), r"://[\w.~%-]+:?@"),
        _at_each(rf"\w:([^{_URL_TEXT}:]+)@(?:tcp|unix)\(", _url_password, r"@(?:tcp|unix)\("),
        _at_each(rf"(?:jdbc:oracle:\w+:|\b(?:sqlplus|expdp|impdp) (?:-\w+ )?)\w+/([^{_URL_TEXT}@]+)@", _url_password),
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
        _option(
            "sshpass|mongo|mongosh|mongodump|mongorestore|useradd|usermod|(?:docker|podman|az|oc|registry) login",
            "-p ?",
        ),
        _option("gh secret set", "(?:-b|--body)[ =]"),
        _option("ssh-keygen", "-[NP] "),
        _at_each(r"\bxfreerdp(?: /\S+)*? /p:", _password_after, "xfreerdp /"),
        _option("lftp", rf"-u {QUOTE}?[\w.@-]+,"),
        _option("redis-cli", "-a "),
        _option("sqlcmd|bcp|ipmitool|zip|unzip|mosquitto_[ps]ub", "-P "),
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
            rf"(?:\b[Aa]uth ?= ?\(|Auth\(|\.(?:login|auth|authenticate)\(|Credentials?\()"
            rf"{QUOTE}[^\s{QUOTES}]*{QUOTE}, ?({QUOTE})",
            _quoted_password,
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
        _at_each(r"\b(?:vault|wandb) login ([\w.-]{20,})", _url_token(Grade.RANDOM, "token"), "(?:vault|wandb) login "),
        _at_each(rf"(?:SecretKeySpec\(|Fernet\(b?|jwt\.(?:sign|verify|encode|decode)\(\w+, ?)({QUOTE})", _unless_words),
        _at_each(rf"(?i)\bset password for \S+ ?= ?(?:password\()?({QUOTE})", _quoted_password),
        _at_each(r"WIFI:(?:[A-Z]:[^;\s]*;)*P:([^;\s]+);", _password_at, "WIFI:"),
        _at_each(r"Key Content +: ", _password_after),
        _at_each(rf"getConnection\([^,()]+, ?[^,()]+, ?({QUOTE})", _quoted_password),
        _at_each(
            rf"\b(?:net user|rabbitmqctl (?:add_user|change_password)|mc alias set \S+ \S+) [\w.-]+ ({_WORD})",
            _unless_words,
        ),
        _at_each(rf"\b(?:snmp-server community|enable secret(?: \d)?|r[ow]community) ({_WORD})", _unless_words),
        _at_each(rf"\bUSER \S+\r?\n(?:.*\n)?(?:> |C: )?PASS ({_WORD})", _unless_words, r"\n(?:> |C: )?PASS "),
        _at_each(r"\bAUTH PLAIN ([A-Za-z0-9+/]{12,}={0,2})", _url_token(Grade.MIXED, "basic_auth"), "AUTH PLAIN "),
        _at_each(
            rf"(?i)\b(?:login|credentials|creds)(?: is| are|:) +[\w.@-]+(?: / |:)({_WORD})",
            lambda data, start, end: [] if data.startswith(b"//", start) else _unless_words(data, start, end),
        ),
        _at_each(
            rf"(?i)\s{QUOTE}?({_WORD}){QUOTE}?{_AS_PASSWORD}(?:$|[^\w ]| (?:for|to|and|when|on|in|if)\b)",
            _unless_words,
            f"(?i){_AS_PASSWORD}",
        ),
        _at_each(
            rf"<input [^<>]*value={QUOTE}([^{QUOTES}<>]+){QUOTE}[^<>]* type={QUOTE}?password", _password_at, "<input "
        ),
        _at_each(rf"{_RESET_LINK}([\w.~%-]{{20,}})", _url_token(Grade.RANDOM, "token"), _RESET_LINK),
    ]
