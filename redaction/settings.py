"""The `processors.redaction` section of the configuration."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

PersonalData = Literal["email", "phone", "iban", "credit_card", "ip_address", "us_ssn"]


class RedactionSettings(BaseModel):
    """What to redact besides the built-in credentials, which cannot be switched off."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    patterns: dict[str, str] = Field(
        default={}, description="More secrets, as kind: RE2 pattern. The first group, if any, is the secret."
    )
    keys: tuple[str, ...] = Field(default=(), description="More field names whose values are secret.")
    values_file: Path | None = Field(default=None, description="A file of known secrets, one a line.")
    values_env: tuple[str, ...] = Field(default=(), description="Environment variables that hold known secrets.")
    keep: tuple[str, ...] = Field(
        default=(), description="RE2 patterns for text that is never redacted, such as an evaluator's canaries."
    )
    personal_data: tuple[PersonalData, ...] = Field(default=(), description="Classes of personal data to redact too.")
