"""Which field names say that their value is secret, and how firmly."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from otel_bridge.redaction.judging.values import Grade
from otel_bridge.redaction.matching.rule import any_of, gate

LONGEST_NAME = 100


class NameRole(NamedTuple):
    """What a name says of its value."""

    kind: str
    # The least that a value must look like in order to go.
    needs: Grade


PASSWORD = NameRole("password", Grade.WORDS)
COOKIE = NameRole("cookie", Grade.RANDOM)
CONFIGURED = NameRole("secret", Grade.NOTHING)

_FOREIGN_PASSWORDS = (
    "passwort|kennwort|wachtwoord|contraseña|contrasena|senha|mot de passe|пароль|Пароль"
    "|密码|密碼|口令|パスワード|暗証番号|비밀번호|hasło|heslo|jelszó|şifre|Şifre|lösenord|adgangskode|passord"
    "|salasana|kata sandi|mật khẩu|كلمة المرور|كلمة السر|סיסמה|पासवर्ड|รหัสผ่าน"
)
_FOREIGN_KEYS = (
    "密钥|秘钥|密鑰|令牌|トークン|APIキー|토큰|API 키|токен|Токен|API-ключ|ключ API|Ключ API|API-Schlüssel"
    "|clave de API|clave API|chave de API|chave da API|chiave API|clé API|clé d'API"
)
FOREIGN_PASSWORDS, FOREIGN_KEYS = any_of(_FOREIGN_PASSWORDS.split("|")), any_of(_FOREIGN_KEYS.split("|"))
_SUFFIXES = (
    "value|string|base|data|hash|plain|plaintext|raw|b64|base64|hex|confirm|confirmation|old|new"
    "|prod|production|dev|staging|test|live|admin|root|db|current|previous|temp|again|repeat|backup|primary|secondary"
)
# How every name with a role ends. Searching finds these, and `role` then judges the whole name.
NAME_ENDING = (
    r"(?:pass(?:word|wd|phrase|code)?|pwd?|psk|pin|secret|token|credential|creds|auth|authorization|cookie|pat"
    # In lower case, a bare `key` is far more often that of a map or a stored object.
    r"|[\w .-]key|(?-i:KEY)|key(?:[_ ]?\d|string)"
    r"|[_ -]salt|secret[_-]id|honeycomb-team|jwt|bearer|totp|otp[_-]?seed|user\.info"
    r"|cv[vc]|(?-i:[A-Z]_SESSION)|(?:recovery|backup)[ _-]?code"
    rf"|sess(?:ion)?id|connect\.sid|mnemonic|(?:seed|recovery)[ _-]?phrase|{FOREIGN_PASSWORDS}|{FOREIGN_KEYS})"
    rf"s?(?:[_.-]?(?:{_SUFFIXES}|v?\d\d?)| \d)?"
)
# How a trigger starts if the gate may join it with others that start so.
AFTER_A_NAME = f"(?i)({NAME_ENDING})"
# A name may go on after the word that matters, as in `TOKEN_GITLAB`. Its value must then look random.
QUALIFIED_ENDING = r"(?:password|secret|token|api[_-]?key)(?:[_-][a-z]+|(?-i:[A-Z][a-z]+)){1,2}"
_QUALIFIED = re.compile(r"(.*\b(?:password|secret|token|api ?key))((?: [a-z]+){1,2})")
_DESCRIBES = re.compile(
    r"\b(?:id|uuid|guid|uid|identifier|name|arn|ref|reference|version|revision|etag|sha|digest|checksum|fingerprint"
    r"|thumbprint|address|account|mint|contract|program|owner|tx|transaction|url|uri|path|file|prefix|hint|label|type"
    r"|count|length|limit|usage|expiry|expires|pattern|regex|re|format|char|alphabet|salt|policy|by|at|request|accessor|public|pub|key|cursor|next|page)(?:e?s)?\b"
)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\dA-Za-z_]+")
_SUFFIX = re.compile(rf"s?(?: (?:{_SUFFIXES}|(?:b |base |v )?\d\d?))?$")
_NOT_CREDENTIAL = (
    "page|next|prev|previous|continuation|pagination|paging|cursor|sync|delta|skip|resume|resumption|cancel|cancellation"
    "|idempotency|idempotence|request|change|progress|max|min|num|total|input|output|prompt|completion|first|last|start"
    "|end|stop|eos|bos|pad|unk|sep|cls|mask|special|per|design|public|public key|pub|publishable"
)
_NOT_SECRET_KEY = (
    "sort|primary|foreign|partition|cache|object|row|range|hash|group|routing|lookup|index|dedup|dedupe|unique|issue"
    "|project|host|site|socket|s 3|file|item|record|entity|message|shard|gpg|kms|parameter|tag|evaluated"
)
_SECRET_KEY = "private|priv|signing|encryption|master|auth|preshared|hmac|jwt"
_OFTEN_SECRET_KEY = (
    "account|client|license|licence|app|application|subscription|shared|service|admin|consumer|functions|deploy|session"
)
_NO_CREDENTIAL = re.compile(rf"\b(?:(?:{_NOT_CREDENTIAL}) ?(?:token|key)|(?:{_NOT_SECRET_KEY}) key|old ?pwd)s?$")
# With one of these words, a name is more often that of a message, a step or a switch than that of a secret.
_ABOUT = re.compile(
    r"\b(?:forgot|forgotten|reset|change|update|enter|submit|show|hide|add|get|invalid|incorrect|wrong|missing|error"
    r"|no|has|is|use|should|must|allow|requires?|enable|disable|remember|changed|updated|copied|view|type|label|hint|your|the)\b"
)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _spaced(names: str) -> str:
    return "|".join(" ".join(_words(name)) for name in names.split("|"))


# Every name with a role matches this, which is many times quicker to try than the roles.
_has_a_cue = cache(lambda: gate([f"(?i){NAME_ENDING}"]))
# The first that matches the end of a name's words decides.
_ROLES: list[tuple[re.Pattern[str], NameRole | None]] = [
    (re.compile(f"(?:{ending})$"), role)
    for ending, role in [
        (rf"\b(?:{_NOT_CREDENTIAL}) ?(?:token|key)|\b(?:old ?pwd|existing secret|pull secret)", None),
        (r"\b(?:boarding|day|season|bus|rail|gate|first|second|forward|backward|render) pass", None),
        (rf"pass ?(?:word|wd|phrase|code)|\w pwd|{_spaced(FOREIGN_PASSWORDS)}", PASSWORD),
        (
            r"\b(?:db|user|admin|root|smtp|mail|ftp|redis|mysql|pg|ssh|proxy|key|store|require|default|bind)"
            r" ?(?:pass|pw)",
            PASSWORD,
        ),
        (r"^pwd|\b(?:masterauth|psk)", PASSWORD),
        (r"\b(?:pass|pw)", NameRole("password", Grade.MIXED)),
        (r"^pin|\b(?:card|account|atm|security|user|sim|bank) pin|\bcv[vc]", NameRole("pin", Grade.WORDS)),
        (r"\bmnemonic|(?:seed|recovery) ?phrase", NameRole("seed_phrase", Grade.MIXED)),
        (r"^(?:set |http |x )?cookie|\w cookie", COOKIE),
        (rf"(?:\b(?:{_SECRET_KEY})|api|access|secret) ?key", NameRole("api_key", Grade.WORDS)),
        (rf"\b(?:{_OFTEN_SECRET_KEY}) ?key", NameRole("api_key", Grade.MIXED)),
        (r"\b(?:access|refresh|auth|api|bearer|session|bot|id) ?token|^token secret", NameRole("token", Grade.WORDS)),
        (
            r"\b(?:client|app|api|jwt|session|signing|webhook|shared|consumer|auth|cookie) ?secret",
            NameRole("secret", Grade.WORDS),
        ),
        (r"\b(?:jwt|bearer|totp|otp ?seed|auth user info)", NameRole("token", Grade.RANDOM)),
        (r"token|\bauth|authorization|^(?:php|j)?sess(?:ion)?id|^connect sid", NameRole("token", Grade.MIXED)),
        (rf"secret|credential|\bcred|{_spaced(FOREIGN_KEYS)}", NameRole("secret", Grade.MIXED)),
        (rf"\b(?:{_NOT_SECRET_KEY}) key", None),
        (r"\b(?:recovery|backup) ?code", NameRole("recovery_code", Grade.MIXED)),
        (
            r"\b(?:auth|nonce|logged in|secret|hash|token) salt|\b(?:vault|role) secret id",
            NameRole("secret", Grade.RANDOM),
        ),
        (r"^(?:bw|op|\w+ cli) session", NameRole("token", Grade.RANDOM)),
        (r"\w key|^key (?:\d|string)|\bpat|honeycomb team", NameRole("api_key", Grade.RANDOM)),
    ]
]


def describes(rest: str) -> bool:
    """Whether the words after `password` or `token` in a name make it the name of something else."""
    return bool(_DESCRIBES.search(" ".join(_words(rest))))


@lru_cache(4096)
def is_not_credential(name: str) -> bool:
    """Whether it is a name such as `page_token` or `sort_key`."""
    return bool(_NO_CREDENTIAL.search(" ".join(_words(name))))


@lru_cache(8192)
def _built_in_role(name: str) -> NameRole | None:
    if not _has_a_cue()(name.encode(errors="replace")):
        return None
    whole = "some key" if name == "KEY" else " ".join(_words(name))
    stem = _SUFFIX.sub("", whole, count=1)
    for ending, role in _ROLES:
        if ending.search(whole) or ending.search(stem):
            is_about = role and role.needs is Grade.WORDS and _ABOUT.search(whole)
            return NameRole(role.kind, Grade.RANDOM) if role and is_about else role
    qualified = _QUALIFIED.fullmatch(whole)
    if qualified and not _DESCRIBES.search(qualified[2]) and (role := _built_in_role(qualified[1])):
        return NameRole("secret" if role is PASSWORD else role.kind, Grade.RANDOM)
    return None


class Names:
    """The built-in names and the configured ones, whatever their case and separators: `apiKey` is `API_KEY`."""

    def __init__(self, configured: Iterable[str] = ()) -> None:
        spelled = ["[ _.-]?".join(words) for name in configured if (words := _words(name))]
        self.configured_ending = "|".join(spelled)
        self._configured = re.compile(rf"\b(?:{self.configured_ending})$") if spelled else None

    def role(self, name: str) -> NameRole | None:
        name = name[-LONGEST_NAME:]
        if self._configured and self._configured.search(" ".join(_words(name))):
            return CONFIGURED
        return _built_in_role(name)


def member_role(parent: NameRole, name: str) -> NameRole | None:
    """The role of a member of an object that stands under a secret name, where its own name gives it none."""
    if parent is CONFIGURED or name.lower() in ("value", "stringvalue", "default", "plaintext"):
        return parent
    words = _words(name[-LONGEST_NAME:])
    if words and (words[-1] in ("user", "username", "hash", "integrity") or describes(words[-1])):
        return None
    return NameRole(parent.kind, Grade.RANDOM)
