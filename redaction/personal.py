"""Personal data. These rules are off by default: an account number or an address is often the evidence."""

import ipaddress
from collections.abc import Iterator
from typing import Literal

from otel_bridge.redaction.rule import Finding, Rule, local, pattern_rule, searcher

PersonalData = Literal["email", "phone", "iban", "credit_card", "ip_address", "us_ssn"]

_IBAN = r"[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,4})?)"
_WHOLE_IBAN = local(_IBAN)
_iban_candidates = searcher(rf"\b{_IBAN}\b")


# Each country with its IBANs' length. One random text in 97 has the right check digits, so those alone say little.
_IBAN_FORMS = (
    "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27 DK18 DO28 EE20 EG29 "
    "ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 "
    "LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15 OM23 PK24 PL28 PS29 "
    "PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 "
    "YE30 "
)


def is_iban(value: bytes) -> bool:
    if not _WHOLE_IBAN.fullmatch(value):
        return False
    compact = value.replace(b" ", b"").decode()
    return (
        f"{compact[:2]}{len(compact)} " in _IBAN_FORMS
        and int("".join(str(int(symbol, 36)) for symbol in compact[4:] + compact[:4])) % 97 == 1
    )


def _find_ibans(data: bytes) -> Iterator[Finding]:
    for match in _iban_candidates(data):
        # A currency or an amount after a spaced IBAN looks like one more group.
        groups = match[0].split()
        for count in range(len(groups), 0, -1):
            if is_iban(iban := b" ".join(groups[:count])):
                yield Finding(match.start(), match.start() + len(iban), "iban", b"".join(groups[:count]), ())
                break


def _passes_luhn(value: bytes) -> bool:
    digits = [int(digit) for digit in reversed(value.decode()) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_ip_address(value: bytes) -> bool:
    try:
        ipaddress.ip_address(value.decode())
    except ValueError:
        return False
    # `a::b` and `[1::2]` are valid addresses, and far more often code.
    return len(value) >= 7 and any(map(bytes.isdigit, value.replace(b".", b":").split(b":")))


def _is_ssn(value: bytes) -> bool:
    area, group, serial = map(int, value.split(b"-"))
    return 0 < area < 900 and area != 666 and group > 0 and serial > 0


def _is_phone(value: bytes) -> bool:
    return 8 <= len(value.translate(None, b"+() .-")) <= 15


PERSONAL_RULES: dict[PersonalData, Rule] = {
    "email": pattern_rule("email", r"\w[\w.%+-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+){0,8}\.[A-Za-z]{2,}", learn=False),
    "phone": pattern_rule(
        "phone",
        r"\B\+[1-9]\d{0,14}(?:[ .-]?\(\d{1,4}\) ?\d{1,8})?(?:[ .-]\d{1,10}){0,5}\b"
        r"|(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b",
        _is_phone,
        learn=False,
    ),
    "iban": Rule(_IBAN, _find_ibans),
    "credit_card": pattern_rule(
        "credit_card",
        r"(?:^|[^\w.-])((?:[3-6]\d|2[2-7])\d\d(?:\d{10,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))\b",
        _passes_luhn,
        learn=False,
    ),
    "ip_address": pattern_rule(
        "ip_address",
        r"\b\d{1,3}(?:\.\d{1,3}){3,}\b|\b[0-9A-Fa-f]{1,4}(?:::?[0-9A-Fa-f]{1,4}){1,7}\b",
        _is_ip_address,
        learn=False,
    ),
    "us_ssn": pattern_rule("us_ssn", r"\b\d{3}-\d\d-\d{4}\b", _is_ssn, learn=False),
}
