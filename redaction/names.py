"""Which field names say that their value is secret, and how firmly."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from otel_bridge.redaction.values import Grade

LONGEST_NAME = 100


class Role(NamedTuple):
    """What a name says of its value."""

    kind: str
    # The least that a value must look like in order to go.
    needs: Grade


PASSWORD = Role("password", Grade.WORDS)
COOKIE = Role("cookie", Grade.RANDOM)
CONFIGURED = Role("secret", Grade.NOTHING)

_FOREIGN_PASSWORDS = (
    "passwort|kennwort|wachtwoord|contraseña|contrasena|senha|mot de passe|пароль|Пароль"
    "|密码|密碼|口令|パスワード|비밀번호"
)
_FOREIGN_KEYS = "密钥|秘钥|密鑰|令牌|トークン|APIキー|토큰"
_SUFFIXES = (
    "value|string|base|data|hash|plain|plaintext|raw|b64|base64|hex|confirm|confirmation|old|new"
    "|prod|production|dev|staging|test|live"
)
# How every name with a role ends. Searching finds these, and `role` then judges the whole name.
NAME_ENDING = (
    r"(?:pass(?:word|wd|phrase|code)?|pwd?|psk|pin|secret|token|key|credential|creds|auth|authorization|cookie|pat"
    rf"|sess(?:ion)?id|connect\.sid|mnemonic|(?:seed|recovery)[ _-]?phrase|{_FOREIGN_PASSWORDS}|{_FOREIGN_KEYS})"
    rf"s?(?:[_.-]?(?:{_SUFFIXES}|v?\d\d?))?"
)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\dA-Za-z_]+")
_SUFFIX = re.compile(rf"s?(?: (?:{_SUFFIXES}|(?:b |base |v )?\d\d?))?$")
_NOT_CREDENTIAL = (
    "page|next|prev|previous|continuation|pagination|paging|cursor|sync|delta|skip|resume|resumption|cancel|cancellation"
    "|idempotency|idempotence|request|change|progress|max|min|num|total|input|output|prompt|completion|first|last|start"
    "|end|stop|eos|bos|pad|unk|sep|cls|mask|special|per|design|public|pub|publishable"
)
_NOT_SECRET_KEY = (
    "sort|primary|foreign|partition|cache|object|row|range|hash|group|routing|lookup|index|dedup|dedupe|unique|issue"
    "|project|host|site|socket|s 3|file|item|record|entity|message|shard|gpg|kms|parameter|tag|evaluated"
)
_SECRET_KEY = "private|priv|signing|encryption|master|auth|preshared|hmac|jwt"
_OFTEN_SECRET_KEY = (
    "account|client|license|licence|app|application|subscription|shared|service|admin|consumer|functions|deploy|session"
)
# The first that matches the end of a name's words decides.
_ROLES: list[tuple[re.Pattern[str], Role | None]] = [
    (re.compile(f"(?:{ending})$"), role)
    for ending, role in [
        (rf"\b(?:{_NOT_CREDENTIAL}) ?(?:token|key)|\b(?:old ?pwd|existing secret|pull secret)", None),
        (r"\b(?:boarding|day|season|bus|rail|gate|first|second|forward|backward|render) pass", None),
        (rf"pass ?(?:word|wd|phrase|code)|\w pwd|{_FOREIGN_PASSWORDS.lower().replace('ñ', ' ñ ')}", PASSWORD),
        (
            r"\b(?:db|user|admin|root|smtp|mail|ftp|redis|mysql|pg|ssh|proxy|key|store|require|default) ?(?:pass|pw)",
            PASSWORD,
        ),
        (r"^pwd|\b(?:masterauth|psk)", PASSWORD),
        (r"\b(?:pass|pw)", Role("password", Grade.MIXED)),
        (r"^pin|\b(?:card|account|atm|security|user|sim|bank) pin", Role("pin", Grade.WORDS)),
        (r"\bmnemonic|(?:seed|recovery) ?phrase", Role("seed_phrase", Grade.MIXED)),
        (r"^(?:set |http |x )?cookie|\w cookie", COOKIE),
        (rf"(?:\b(?:{_SECRET_KEY})|api|access|secret) ?key", Role("api_key", Grade.WORDS)),
        (rf"\b(?:{_OFTEN_SECRET_KEY}) ?key", Role("api_key", Grade.MIXED)),
        (r"\b(?:access|refresh|auth|api|bearer|session|bot|id) ?token|^token secret", Role("token", Grade.WORDS)),
        (
            r"\b(?:client|app|api|jwt|session|signing|webhook|shared|consumer|auth|cookie) ?secret",
            Role("secret", Grade.WORDS),
        ),
        (r"token|\bauth|authorization|^(?:php|j)?sess(?:ion)?id|^connect sid", Role("token", Grade.MIXED)),
        (rf"secret|credential|\bcred|{_FOREIGN_KEYS.lower().replace('api', '')}", Role("secret", Grade.MIXED)),
        (rf"\b(?:{_NOT_SECRET_KEY}) key", None),
        (r"\w key|\bpat", Role("api_key", Grade.RANDOM)),
    ]
]


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(8192)
def _built_in_role(name: str) -> Role | None:
    # In lower case, a bare `key` is far more often that of a map or a stored object.
    whole = "some key" if name == "KEY" else " ".join(_words(name))
    stem = _SUFFIX.sub("", whole, count=1)
    return next((role for ending, role in _ROLES if ending.search(whole) or ending.search(stem)), None)


class Names:
    """The built-in names and the configured ones, whatever their case and separators: `apiKey` is `API_KEY`."""

    def __init__(self, configured: Iterable[str] = ()) -> None:
        spelled = ["[ _.-]?".join(words) for name in configured if (words := _words(name))]
        self.configured_ending = "|".join(spelled)
        self._configured = re.compile(rf"\b(?:{self.configured_ending})$") if spelled else None

    def role(self, name: str) -> Role | None:
        name = name[-LONGEST_NAME:]
        if self._configured and self._configured.search(" ".join(_words(name))):
            return CONFIGURED
        return _built_in_role(name)


def member_role(parent: Role, name: str) -> Role | None:
    """The role of a member of an object that stands under a secret name, where its own name gives it none."""
    if parent is CONFIGURED or name.lower() in ("value", "stringvalue", "default", "plaintext"):
        return parent
    words = _words(name[-LONGEST_NAME:])
    if words and words[-1] in ("id", "name", "user", "username", "ref", "version", "key", "sha", "hash", "digest"):
        return None
    return Role(parent.kind, Grade.RANDOM)
