"""Personal data. These rules are off by default: an account number or an address is often the evidence."""

import ipaddress
from collections.abc import Iterator
from typing import Literal

from otel_bridge.redaction.judging.ibans import IBAN, is_iban
from otel_bridge.redaction.matching.rule import Hit, Meter, Rule, all_matches, pattern_rule

PersonalData = Literal["email", "phone", "iban", "credit_card", "ip_address", "us_ssn"]

_iban_candidates = all_matches(rf"\b{IBAN}\b")


def _find_ibans(data: bytes, _: Meter) -> Iterator[Hit]:
    for match in _iban_candidates(data):
        # A currency or an amount after a spaced IBAN looks like one more group.
        groups = match[0].split()
        for count in range(len(groups), 0, -1):
            if is_iban(iban := b" ".join(groups[:count])):
                yield Hit(match.start(), match.start() + len(iban), "iban", b"".join(groups[:count]), ())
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
    "iban": Rule("iban", (IBAN,), _find_ibans, is_shape=True),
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
