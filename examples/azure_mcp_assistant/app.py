"""Serves the assistant as a chat bot at /api/messages, on the Microsoft 365 Agents SDK."""

import argparse
import logging
import os
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler
from assistant import Credential, open_assistant, run, setting, until_stopped
from azure.identity.aio import DefaultAzureCredential
from bot import Bot
from microsoft_agents.activity import load_configuration_from_env
from microsoft_agents.authentication.msal import MsalConnectionManager
from microsoft_agents.hosting.aiohttp import CloudAdapter, jwt_authorization_middleware
from microsoft_agents.hosting.core import (
    AgentAuthConfiguration,
    AnonymousTokenProvider,
    ConnectionManager,
    OutboundHostValidator,
    TurnContext,
)
from pydantic import ValidationError

from otel_bridge.adapters.otel import OTelGenAISpanProcessor
from otel_bridge.web import is_loopback

logger = logging.getLogger("bot")


@web.middleware
async def emulator_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """With no token to check, refuse what came through a tunnel or from a web page, or wants its reply elsewhere."""
    relayed = "Forwarded" in request.headers or "X-Forwarded-For" in request.headers
    if relayed or not is_loopback(request.url.host or ""):
        raise web.HTTPForbidden(text="In emulator mode, the bot answers only this machine.")
    # A page on another origin cannot send this type without a preflight, which gets no consent here.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send application/json.")
    try:
        reply_host = urlsplit((await request.json())["serviceUrl"]).hostname
    except (AttributeError, KeyError, TypeError, ValueError):
        raise web.HTTPBadRequest(text="The body must be an activity with a serviceUrl.") from None
    if not is_loopback(reply_host or ""):
        raise web.HTTPForbidden(text="In emulator mode, serviceUrl must be on this machine.")
    return await handler(request)


def bot_connections() -> ConnectionManager:
    """The bot's registration, from the SDK's own CONNECTIONS__* variables."""
    setting("CONNECTIONS__SERVICE_CONNECTION__SETTINGS__CLIENTID")
    # The SDK's loader nests every variable that it is given, and trips over unrelated ones such as A and A__B.
    variables = {name: value for name, value in os.environ.items() if name.startswith("CONNECTIONS")}
    connections = MsalConnectionManager(**load_configuration_from_env(variables))
    if connections.get_default_connection_configuration().ANONYMOUS_ALLOWED:
        raise ValueError("ANONYMOUS_ALLOWED would switch the JWT check off. For local trials, use --emulator.")
    return connections


def create_app(bot: Bot, connections: ConnectionManager | None) -> web.Application:
    """Without `connections` it is in emulator mode, and must listen on loopback."""
    if connections is None:
        app = web.Application(middlewares=[emulator_only])
        anonymous = {"SERVICE_CONNECTION": AgentAuthConfiguration()}
        adapter = CloudAdapter(connection_manager=ConnectionManager(lambda _: AnonymousTokenProvider(), anonymous))
    else:
        app = web.Application(middlewares=[jwt_authorization_middleware])
        configuration = app["agent_configuration"] = connections.get_default_connection_configuration()
        # Both are off in the SDK. The second keeps the bot's own token from going to a host that isn't Microsoft's.
        configuration.VALIDATE_ISSUER = True
        adapter = CloudAdapter(connection_manager=connections, host_validator=OutboundHostValidator(enabled=True))

    async def log_failure(context: TurnContext, error: Exception) -> None:
        # The SDK's handler would send the exception's text to the chat.
        logger.error("A reply was not delivered: %s", type(error).__name__)

    async def messages(request: web.Request) -> web.StreamResponse:
        try:
            response = await adapter.process(request, bot)
        except ValidationError:
            raise web.HTTPBadRequest(text="The body is not an activity.") from None
        return web.Response(status=202) if response is None else response

    adapter.on_turn_error = log_failure
    app.router.add_post("/api/messages", messages)
    return app


async def serve(credential: Credential, options: argparse.Namespace) -> None:
    connections = None if options.emulator else bot_connections()
    if options.evidence_dir:
        options.evidence_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    processor = OTelGenAISpanProcessor()
    async with open_assistant(credential, processor) as agent:
        bot = Bot(agent, processor, options.evidence_dir)
        runner = web.AppRunner(create_app(bot, connections))
        await runner.setup()
        try:
            await web.TCPSite(runner, options.host, options.port).start()
            print(f"The bot is at http://{options.host}:{runner.addresses[0][1]}/api/messages", flush=True)
            await until_stopped()
        finally:
            await runner.cleanup()
            await bot.finish_turns()


def main(credential: Credential) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=3978)
    parser.add_argument("--emulator", action="store_true", help="skip the JWT check, and answer only this machine")
    parser.add_argument("--evidence-dir", type=Path, help="write a redacted evidence document there for each message")
    options = parser.parse_args()
    if options.emulator and not is_loopback(options.host):
        parser.error("--emulator skips the JWT check, so --host must be a loopback address")
    run(serve(credential, options))


if __name__ == "__main__":
    main(DefaultAzureCredential)
