"""Whether a value is an IBAN."""

from otel_bridge.redaction.matching.rule import local

IBAN = r"[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,4})?)"
_WHOLE_IBAN = local(IBAN)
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
