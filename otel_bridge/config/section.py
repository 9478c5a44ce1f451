"""The base of every section of the configuration, and the types that sections share."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)(ms|[smhd])"


def section_of(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, if it holds one."""
    return next(
        (
            kind
            for kind in (annotation, *get_args(annotation))
            if isinstance(kind, type) and issubclass(kind, BaseModel)
        ),
        None,
    )


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        """As in the Collector, `grpc:` with nothing under it asks for the defaults."""
        if isinstance(given, dict):
            empty = [key for key, value in given.items() if value is None and key in cls.model_fields]
            sections: dict[str, Any] = {key: {} for key in empty if section_of(cls.model_fields[key].annotation)}
            return {key: value for key, value in given.items() if key not in empty} | sections
        return {} if given is None else given


def _duration(text: Any) -> Any:
    if isinstance(text, timedelta):
        return text
    if not (isinstance(text, str) and re.fullmatch(f"(?:{_PART})+", text)):
        raise ValueError("write a duration with its unit, such as 500ms, 30s, 5m, 12h or 30d")
    return timedelta(seconds=sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_PART, text)))


def _http_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    except ValueError:
        pass
    raise ValueError("write an http:// or https:// URL")


def upstream_url(url: str) -> str:
    """A model provider's base URL. Raises ValueError."""
    if "@" in urlsplit(_http_url(url)).netloc:
        raise ValueError("leave the user name and password out of the URL: the agent's own headers are passed on")
    return url


HttpUrl = Annotated[str, AfterValidator(_http_url)]
UpstreamUrl = Annotated[str, AfterValidator(upstream_url)]
Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0))]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
