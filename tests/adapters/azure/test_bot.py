import json
import time
from contextlib import AsyncExitStack
from importlib import import_module

import pytest

pytest.importorskip("microsoft_agents.hosting.aiohttp")

import jwt
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from cryptography.hazmat.primitives.asymmetric import rsa
from microsoft_agents.hosting.core import AgentAuthConfiguration, AnonymousTokenProvider, ConnectionManager

from otel_bridge.adapters.azure import AzureAgent, register_agent
from otel_bridge.adapters.otel import OTelGenAISpanProcessor
from otel_bridge.toolbox import Toolbox
from tests.adapters.azure.activities import message
from tests.adapters.azure.foundry import says
from tests.adapters.azure.programs import EXAMPLE

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::aiohttp.web.NotAppKeyWarning")]


@pytest.fixture
async def start_bot(project, provider, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLE)
    app = import_module("app")
    processor = OTelGenAISpanProcessor()
    provider.add_span_processor(processor)
    await register_agent(project, "news", model="gpt", instructions="Be brief.", tools=[])
    async with AsyncExitStack() as stack:
        toolbox = await stack.enter_async_context(Toolbox(tracer_provider=provider, capture_content=True))
        agent = await stack.enter_async_context(AzureAgent(project, "news", toolbox))

        async def start(connections=None):
            served = app.create_app(app.Bot(agent, processor, tmp_path), connections)
            return await stack.enter_async_context(TestClient(TestServer(served)))

        yield start


async def replies(client, activity):
    response = await client.post("/api/messages", json=activity)
    return [reply["text"] for reply in (await response.json())["activities"]]


async def test_each_user_has_a_conversation_of_their_own_in_each_chat(start_bot, foundry):
    client = await start_bot()
    for activity in (message("1"), message("2", user="ben"), message("3", chat="group"), message("4")):
        foundry.will([says("Yes.")])
        assert await replies(client, activity) == ["Yes."]
    shown = [[item["content"] for item in foundry.shown(request)] for request in foundry.requests]
    assert shown == [["1"], ["2"], ["3"], ["1", "4"]]


async def test_a_message_delivered_twice_is_answered_once(start_bot, foundry):
    client, activity = await start_bot(), message("File it")
    foundry.will([says("Done.")])
    assert [await replies(client, activity) for _ in range(2)] == [["Done."], []]
    assert await replies(client, message(None, type="conversationUpdate")) == []
    assert len(foundry.requests) == 1


async def test_a_refused_conversation_starts_afresh_and_its_failure_is_in_the_evidence(start_bot, foundry, tmp_path):
    client = await start_bot()
    foundry.will([says("Hi.")], 400, [says("Hi again.")])
    _, (apology,), _ = [await replies(client, message(text)) for text in "123"]
    assert "forget our conversation" in apology
    assert "previous_response_id" not in foundry.requests[-1]
    documents = [json.loads(file.read_text(encoding="utf-8")) for file in tmp_path.glob("run-*.json")]
    assert sorted("As scripted" in json.dumps(document) for document in documents) == [False, False, True]


@pytest.mark.parametrize(
    ("request_options", "status"),
    [
        ({"json": message("Hi"), "headers": {"Host": "bot.example"}}, 403),
        ({"json": message("Hi"), "headers": {"X-Forwarded-For": "192.0.2.1"}}, 403),
        ({"json": message("Hi", serviceUrl="https://channel.example")}, 403),
        ({"data": json.dumps(message("Hi")), "headers": {"Content-Type": "text/plain"}}, 415),
        ({"data": "{", "headers": {"Content-Type": "application/json"}}, 400),
        ({"json": message("Hi", conversation=7)}, 400),
    ],
)
async def test_emulator_mode_takes_only_activities_from_this_machine(start_bot, foundry, request_options, status):
    client = await start_bot()
    assert (await client.post("/api/messages", **request_options)).status == status
    assert foundry.requests == []


class BotToken(AnonymousTokenProvider):
    async def get_access_token(self, *arguments):
        return "not-a-real-token"


async def test_outside_emulator_mode_only_a_token_signed_for_this_bot_gets_in(start_bot, foundry, monkeypatch):
    key, other_key = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    published = {**jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True), "kid": "1", "alg": "RS256"}

    async def keys(request):
        return web.json_response({"keys": [published]})

    async def status(signer=key, service_url="https://directline.botframework.com/", **changes):
        claims = {"iss": "https://api.botframework.com", "aud": "bot", "exp": time.time() + 600, **changes}
        headers = {"Authorization": f"Bearer {jwt.encode(claims, signer, 'RS256', {'kid': '1'})}"} if signer else {}
        return (await client.post("/api/messages", json=message("Hi", serviceUrl=service_url), headers=headers)).status

    issuer = web.Application()
    issuer.router.add_get("/keys", keys)
    registration = {"SERVICE_CONNECTION": AgentAuthConfiguration(client_id="bot", tenant_id="tenant")}
    client = await start_bot(ConnectionManager(lambda _: BotToken(), registration))
    async with TestServer(issuer) as server:
        # The SDK has no setting for where it fetches signing keys.
        monkeypatch.setattr(
            "microsoft_agents.hosting.core.authorization.jwt.jwt_token_validator._build_jwks_uri",
            lambda *_: str(server.make_url("/keys")),
        )
        assert await status(signer=None) == 401
        assert await status(signer=other_key) == 401
        assert await status(aud="another-bot") == 401
        assert await status(iss="https://issuer.example") == 401
        assert await status(exp=time.time() - 3600) == 401
        assert await status(service_url="https://channel.example") == 401
        assert foundry.requests == []
        foundry.will([says("Hello.")])
        assert await status() == 200
    assert len(foundry.requests) == 1
