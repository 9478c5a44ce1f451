"""Only addresses are worked out here. None is called."""

import pytest

from otel_bridge.model_proxy.upstreams import Upstream, upstreams_of


def test_a_variable_that_is_unset_or_blank_leads_to_its_provider():
    urls = {upstream.name: upstream.url for upstream in upstreams_of({"OPENAI_BASE_URL": " "}, {})}
    assert urls["OPENAI_BASE_URL"] == "https://api.openai.com/v1" and "OPENAI_API_BASE" not in urls


@pytest.mark.parametrize("path", ["/v1/messages?beta=true", "/messages?beta=true"])
def test_both_readings_of_anthropics_variable_reach_its_api(path):
    [anthropic] = [upstream for upstream in upstreams_of({}, {}) if upstream.name == "ANTHROPIC_BASE_URL"]
    assert anthropic.url_of(anthropic.address_at("") + path) == "https://api.anthropic.com/v1/messages?beta=true"


def test_the_address_ends_as_the_base_url_did():
    upstream = Upstream.at("llm", "http://127.0.0.1:9/team/v1/?version=2")
    assert upstream.address_at("http://localhost:1") == "http://localhost:1/llm/team/v1/?version=2"


def test_what_cannot_be_passed_on_is_refused_without_showing_a_password(monkeypatch):
    with pytest.raises(ValueError, match=r"^llm: leave the user name and password out of the URL") as refusal:
        Upstream.at("llm", "http://me:hunter2@127.0.0.1:9")
    assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    with pytest.raises(ValueError, match="SOCKS"):
        Upstream.at("llm", "http://127.0.0.1:9")
