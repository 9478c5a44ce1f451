"""Secrets that their place gives away: in URLs, headers, commands and login files."""

from collections.abc import Callable, Iterator

from otel_bridge.redaction.judging.extent import basic_hit, read_value, url_hit, whole_value
from otel_bridge.redaction.judging.names import PASSWORD, NameRole
from otel_bridge.redaction.judging.values import Grade, grade, is_chosen, is_passphrase
from otel_bridge.redaction.judging.verdicts import Tie
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Meter, Rule, local, pattern_rule, searcher
from otel_bridge.redaction.thresholds import MOST_ARGUMENTS

Reader = Callable[[bytes, int, int], list[Hit]]

_URL_TEXT = rf"\x00-\x20{QUOTES}<>\x7f\xe0-\xff"
_WORD = rf"[^\x00-\x20{QUOTES}\x7f-\xff]+"
_AS_PASSWORD = r" (?:as|is) (?:the|my|your|a|his|her|their) (?:\w+ )?password"
_DESCRIBED = rf"(?:(?:#|//|is (?:the|your|my)) (?:\w+ )?|\()(?:password|api key|token|secret)(?:[.)\r\n{QUOTES}]|$)"
_RESET_LINK = "(?i)/(?:reset[_-]?password|password[/_-]?reset|magic[_-]?link)/"
_QUERY_VALUE = r"([\w%+/=.~-]{16,})"
# The rest of one command, which may go on over a line break.
_ARGUMENTS = rf"(?:[ \t]+(?:\\?\r?\n[ \t]*)?[^\s|;&]+){{0,{MOST_ARGUMENTS}}}?[ \t]+(?:\\?\r?\n[ \t]*)?"
# The accounts that systems come with. In a call, the password comes next.
_ACCOUNT = f"[{QUOTES}=](?:root|admin|postgres)"
_LONGEST_COMMAND = 2000
_PORT_AND_PATH = local(r"\d{1,5}(?:[/?#,].*)?")


def _at_each(name: str, pattern: str, read: Reader, trigger: str | None = None, *, spans_lines: bool = False) -> Rule:
    """A rule that reads on from each match, or from the match's group."""
    search = searcher(pattern)

    def find(data: bytes, meter: Meter) -> Iterator[Hit]:
        done = 0
        for match in meter.matches(search, data):
            start, end = match.span(match.re.groups)
            if start >= done:
                for hit in read(data, start, end):
                    done = hit.end
                    yield hit

    return Rule(name, (trigger or pattern,), find, spans_lines=spans_lines)


def _password_after(data: bytes, _: int, end: int) -> list[Hit]:
    return [] if data.startswith(b"-", end) else read_value(data, end, PASSWORD, Tie.DATA)


def _quoted_password(data: bytes, start: int, _: int) -> list[Hit]:
    return _password_after(data, start, start)


def _unless_words(data: bytes, start: int, _: int) -> list[Hit]:
    return read_value(data, start, PASSWORD, Tie.LOOSE)


def _password_at(data: bytes, start: int, end: int) -> list[Hit]:
    return whole_value(data, start, end, PASSWORD)


def _if_shaped_like_a_password(data: bytes, start: int, end: int) -> list[Hit]:
    value = data[start:end]
    is_shaped = grade(value) is Grade.RANDOM or is_chosen(value) or is_passphrase(value)
    return [Hit(start, end, "password")] if is_shaped else []


def _url_password(data: bytes, start: int, end: int) -> list[Hit]:
    value = data[start:end]
    if (_PORT_AND_PATH.fullmatch(value) and not value.isdigit()) or not grade(value):
        return []
    return [url_hit(data, start, end, "password")]


def _url_token(needs: Grade, kind: str) -> Reader:
    return lambda data, start, end: [url_hit(data, start, end, kind)] if grade(data[start:end]) >= needs else []


def _bearer(data: bytes, _: int, end: int) -> list[Hit]:
    return [
        found
        for found in read_value(data, end, NameRole("token", Grade.MIXED), Tie.DATA)
        if found.end - found.start >= 12
    ]


def _basic(data: bytes, start: int, end: int) -> list[Hit]:
    return [found] if (found := basic_hit(data, start, end)) else []


def _option(name: str, programs: str, flag: str) -> Rule:
    """The password after `flag`, which means something else to other programs."""
    option = local(rf"{_ARGUMENTS}{QUOTE}?{flag}")

    def read(data: bytes, _: int, end: int) -> list[Hit]:
        match = option.match(data, end, end + _LONGEST_COMMAND)
        return _password_after(data, end, match.end()) if match else []

    return _at_each(name, rf"\b({programs})[ \t]", read, rf"\b(?:{programs}) +(?:-|[^-\n]*\s-)")


_RANDOM_TOKEN = _url_token(Grade.RANDOM, "token")
_IN_URLS = [
    _at_each("url_login", rf"://[^{_URL_TEXT}:/?#]*:([^{_URL_TEXT}/?,]+|[^{_URL_TEXT}@:]+)@[\w\[$<{{]", _url_password),
    # In `ssh://` it is the name of a user.
    _at_each("url_token", r"(?:[^h]|[^s]h)://([\w.~%-]{20,}):?@\w", _RANDOM_TOKEN, r"://[\w.~%-]+:?@"),
    _at_each("go_database", rf"\w:([^{_URL_TEXT}:]+)@(?:tcp|unix)\(", _url_password, r"@(?:tcp|unix)\("),
    _at_each(
        "oracle_login",
        rf"(?:jdbc:oracle:\w+:|\b(?:sqlplus|expdp|impdp) (?:-\w+ )?)\w+/([^{_URL_TEXT}@]+)@",
        _url_password,
    ),
    _at_each(
        "signed_url",
        rf"(?i)(?:[?&](?:x-amz-|x-goog-|oauth_)?sig(?:nature)?|, ?Signature|oauth_signature)={QUOTE}?{_QUERY_VALUE}",
        _url_token(Grade.MIXED, "signature"),
        r"(?i)sig(?:nature)?=",
    ),
    _at_each("query_key", r"[?&](?:key|code|appid)=([\w%.~=-]{20,})", _RANDOM_TOKEN, r"[?&](?:key|code|appid)="),
    _at_each("reset_link", rf"{_RESET_LINK}([\w.~%-]{{20,}})", _RANDOM_TOKEN, _RESET_LINK),
]
_IN_PROTOCOLS = [
    _at_each("bearer", r"\b[Bb]earer +", _bearer, r"[Bb]earer +[!-~]{6}"),
    _at_each("basic", r"\bBasic +([A-Za-z0-9+/]{8,}={0,2})", _basic, r"Basic +[A-Za-z0-9+/]{6}"),
    _at_each(
        "digest", rf", ?response={QUOTE}([0-9a-f]{{32,}})", _url_token(Grade.RANDOM, "signature"), f"response={QUOTE}"
    ),
    _at_each("mail_login", rf"\bUSER \S+\r?\n(?:.*\n)?(?:> |C: )?PASS ({_WORD})", _unless_words, r"\n(?:> |C: )?PASS "),
    _at_each(
        "sasl_plain", r"\bAUTH PLAIN ([A-Za-z0-9+/]{12,}={0,2})", _url_token(Grade.MIXED, "basic_auth"), "AUTH PLAIN "
    ),
    _at_each("wifi_code", r"WIFI:(?:[A-Z]:[^;\s]*;)*P:([^;\s]+);", _password_at, "WIFI:"),
    # An AWS secret has no prefix, but seldom stands far from its id.
    pattern_rule(
        "aws_secret_key",
        rf"A[KS]IA[A-Z0-9]{{16}}[\s,:;|/{QUOTES}]{{1,8}}?([A-Za-z0-9+/]{{40}})(?:$|[^A-Za-z0-9+/])",
        lambda value: not value.islower(),
        trigger="A[KS]IA[A-Z0-9]{6}",
    ),
]
_IN_COMMANDS = [
    _option("attached_p", "mysql|mysqldump|mysqladmin|mariadb|7za?", r"-p(?=\S)"),
    _option(
        "small_p",
        "sshpass|mongo|mongosh|mongodump|mongorestore|useradd|usermod|(?:docker|podman|az|oc|registry) login",
        "-p ?",
    ),
    _option("capital_p", "sqlcmd|bcp|ipmitool|zip|unzip|mosquitto_[ps]ub", "-P "),
    _option("gh_secret", "gh secret set", "(?:-b|--body)[ =]"),
    _option("ssh_keygen", "ssh-keygen", "-[NP] "),
    _option("openssl_enc", "openssl", "-[kK] "),
    _option("lftp", "lftp", rf"-u {QUOTE}?[\w.@-]+,"),
    _option("redis_cli", "redis-cli", "-a "),
    _option("ldap_tools", "ldapsearch|ldapmodify|ldapadd", "-w "),
    _option("htpasswd", "htpasswd", r"-\w{0,4}b\w{0,4} \S+ \S+ "),
    _option(
        "user_and_password",
        "curl|http|https|smbclient",
        rf"(?:-[a-zA-Z]{{0,3}}[uU] ?|-a |--(?:proxy-)?user[ =]|--auth[ =]){QUOTE}?[\w.@$\\{{}}-]*[:%]",
    ),
    # To any other program, `-p` after a user is a password or a port.
    _at_each(
        "p_after_user",
        rf"[ {QUOTES}](?:-[uU]|--user|--username)[ ={QUOTES}][^\n|;&]{{1,80}}?[ {QUOTES}]-[pPw][ ,{QUOTES}]*({_WORD})",
        _if_shaped_like_a_password,
        rf"[ {QUOTES}]-[pPw][ ,{QUOTES}]*[!-~]{{6}}",
    ),
    _at_each(
        "key_as_user", rf"\s-u {QUOTE}?([\w-]{{20,}}):[\s{QUOTES}]", _RANDOM_TOKEN, rf"\s-u {QUOTE}?[\w-]+:[\s{QUOTES}]"
    ),
    _at_each("xfreerdp", r"\bxfreerdp(?: /\S+)*? /p:", _password_after, "xfreerdp /"),
    _at_each("powershell", r"ConvertTo-SecureString (?:-String )?", _password_after),
    _at_each(
        "chpasswd", rf"echo {QUOTE}?\w+:([^\s{QUOTES}]+){QUOTE}? ?\| ?(?:sudo )?chpasswd", _password_at, "chpasswd"
    ),
    _at_each(
        "piped_password",
        rf"echo (?:-n )?{QUOTE}?([^\s{QUOTES}]+){QUOTE}? ?\| ?(?:sudo -S|[\w .:/-]+ --password-stdin)",
        _password_at,
        "sudo -S|--password-stdin",
    ),
    _at_each(
        "token_login", r"\b(?:vault|wandb|cargo) login ([\w.-]{20,})", _RANDOM_TOKEN, "(?:vault|wandb|cargo) login "
    ),
    _at_each(
        "new_user",
        rf"\b(?:net user|rabbitmqctl (?:add_user|change_password)|mc alias set \S+ \S+) [\w.-]+ ({_WORD})",
        _unless_words,
    ),
]
_IN_CODE = [
    _at_each(
        "sql_identified_by",
        rf"(?:\bIDENTIFIED|(?i:\b(?:(?:create|alter) (?:user|role)|grant)\b[^;]*?\sidentified))"
        rf"(?i: (?:with \w+ )?by )({QUOTE})",
        _quoted_password,
        rf"(?i)identified (?:with \w+ )?by {QUOTE}",
    ),
    _at_each("sql_set_password", rf"(?i)\bset password for \S+ ?= ?(?:password\()?({QUOTE})", _quoted_password),
    _at_each(
        "login_call",
        rf"(?:\b[Aa]uth ?= ?\(|Auth\(|\.(?:login|auth|authenticate)\(|Credentials?\()"
        rf"{QUOTE}[^\s{QUOTES}]*{QUOTE}, ?({QUOTE})",
        _quoted_password,
    ),
    _at_each(
        "after_an_account",
        rf"{_ACCOUNT}{QUOTE}, ?{QUOTE}({_WORD}){QUOTE}",
        _if_shaped_like_a_password,
        f"{_ACCOUNT}{QUOTE}, ?{QUOTE}",
    ),
    _at_each("jdbc_call", rf"getConnection\([^,()]+, ?[^,()]+, ?({QUOTE})", _quoted_password),
    _at_each(
        "signing_call",
        rf"(?:SecretKeySpec\(|Fernet\(b?|jwt\.(?:sign|verify|encode|decode)\(\w+, ?)({QUOTE})",
        _unless_words,
    ),
]
_IN_FILES = [
    _at_each("netrc", r"\b(?:machine\s+\S+|default)\s+login\s+\S+\s+password[ \t]+", _password_after, spans_lines=True),
    _at_each("redis_conf", rf"(?:(?m:^)|[{QUOTES}]|SET )(?:requirepass|masterauth) ", _password_after),
    _at_each(
        "pgpass",
        rf"(?:^|[\s{QUOTES}])[\w.*-]+:(?:\d{{4,5}}|\*):[A-Za-z_*][\w*-]*:[A-Za-z_*][\w.*-]*:([^\s{QUOTES}]+)",
        _password_at,
        r":(?:\d{4,5}|\*):[\w*-]+:[\w.*-]+:",
    ),
    _at_each(
        "cookie_jar",
        r"(?:TRUE|FALSE)\t\d+\t[\w.-]+\t([!-~]{16,})",
        _url_token(Grade.RANDOM, "cookie"),
        r"(?:TRUE|FALSE)\t\d",
    ),
    _at_each("windows_wifi", r"Key Content +: ", _password_after),
    _at_each("router", rf"\b(?:snmp-server community|enable secret(?: \d)?|r[ow]community) ({_WORD})", _unless_words),
]
_IN_PROSE = [
    _at_each(
        "login_pair",
        rf"(?i)\b(?:login|credentials|creds)(?: is| are|:) +[\w.@-]+(?: / |:)({_WORD})",
        lambda data, start, end: [] if data.startswith(b"//", start) else _unless_words(data, start, end),
    ),
    _at_each(
        "as_the_password",
        rf"(?i)\s{QUOTE}?({_WORD}){QUOTE}?{_AS_PASSWORD}(?:$|[^\w ]| (?:for|to|and|when|on|in|if)\b)",
        _unless_words,
        f"(?i){_AS_PASSWORD}",
    ),
    _at_each(
        "described_after",
        rf"(?i)(?:^|[\s=({QUOTES}])([\w!#$%&*+/@^-]{{8,}})[,;){QUOTES}]* +{_DESCRIBED}",
        _if_shaped_like_a_password,
        f"(?i){_DESCRIBED}",
    ),
]
PLACE_RULES = [*_IN_URLS, *_IN_PROTOCOLS, *_IN_COMMANDS, *_IN_CODE, *_IN_FILES, *_IN_PROSE]
