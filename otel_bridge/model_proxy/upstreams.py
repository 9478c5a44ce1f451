"""The providers that calls are passed to, and the addresses that stand for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from otel_bridge.config.section import upstream_url

# Where each provider's own client goes if its variable is not set.
_DEFAULTS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
}
# LangChain prefers this older name, so where it is set the calls would go past the proxy.
_IF_SET = ("OPENAI_API_BASE",)


@dataclass(frozen=True)
class Upstream:
    """The proxy serves `https://HOST/PATH` as `/NAME/PATH`. Clients look at how a base URL ends, so the path stays."""

    name: str
    url: str = field(repr=False)
    # The HTTP proxy that the user's settings name for it.
    via: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, name: str, url: str) -> "Upstream":
        """Raises ValueError."""
        try:
            return cls(name, upstream_url(url), _http_proxy_for(url))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    def address_at(self, proxy_url: str) -> str:
        parts = urlsplit(self.url)
        return f"{proxy_url}/{self.name}{parts.path}" + (f"?{parts.query}" if parts.query else "")

    def url_of(self, target: str) -> str | None:
        """Where a request's path and query lead. None unless that is under this upstream's base URL."""
        parts = urlsplit(self.url)
        path = target.partition("?")[0]
        is_under = f"{path}/".startswith(f"/{self.name}{parts.path.rstrip('/')}/")
        if not is_under or ".." in unquote(path).replace("\\", "/").split("/"):
            return None
        rest = target.removeprefix(f"/{self.name}")
        # Anthropic's own clients add /v1 to this variable. Vercel's AI SDK, and so opencode, expects it to be there.
        if self.url == _DEFAULTS["ANTHROPIC_BASE_URL"] and rest.startswith("/messages"):
            rest = f"/v1{rest}"
        return f"{parts.scheme}://{parts.netloc}{rest}"


def upstreams_of(environment: Mapping[str, str], added: Mapping[str, str]) -> list[Upstream]:
    """One for each variable that a command may find its provider in, named after it. Raises ValueError."""
    given = {name: url for name in (*_DEFAULTS, *_IF_SET) if (url := environment.get(name, "").strip())}
    return [Upstream.at(name, url) for name, url in (_DEFAULTS | given | dict(added)).items()]


def _http_proxy_for(url: str) -> str | None:
    import urllib.request

    parts, proxies = urlsplit(url), urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc):
        return None
    if proxy.lower().startswith("socks"):
        raise ValueError("it can't be reached through a SOCKS proxy. Name an HTTP proxy in HTTPS_PROXY.")
    return proxy if "://" in proxy else f"http://{proxy}"
