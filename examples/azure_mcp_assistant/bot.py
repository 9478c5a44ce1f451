"""The bot's turns: a conversation for each user, and one evidence document for each message."""

import asyncio
import json
import logging
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

from microsoft_agents.activity import Activity, ActivityTypes, DeliveryModes
from microsoft_agents.hosting.core import TurnContext
from openai import BadRequestError, NotFoundError

from otel_bridge.adapters.azure import AgentError, AzureAgent, Conversation, Reply
from otel_bridge.adapters.otel import OTelGenAISpanProcessor

logger = logging.getLogger("bot")

MAX_CHATS = 1000
FAILED = "I could not finish that, and part of it may have been done."


@dataclass
class Chat:
    conversation: Conversation = field(default_factory=Conversation)
    recent_activity_ids: deque[str | None] = field(default_factory=lambda: deque(maxlen=100))


class Bot:
    def __init__(self, agent: AzureAgent, processor: OTelGenAISpanProcessor, evidence_dir: Path | None) -> None:
        self._agent = agent
        self._processor = processor
        self._evidence_dir = evidence_dir
        self._chats: OrderedDict[tuple[str, str, str], Chat] = OrderedDict()
        self._turns: set[asyncio.Task[None]] = set()

    async def on_turn(self, context: TurnContext) -> None:
        activity = context.activity
        question = (activity.text or "").strip()
        if activity.type != ActivityTypes.message or not question or not activity.from_property:
            return
        chat = self._chat(activity)
        # A channel may deliver a message again, which must not file the news twice.
        if activity.id and activity.id in chat.recent_activity_ids:
            return
        chat.recent_activity_ids.append(activity.id)

        async def answer(turn: TurnContext) -> None:
            text = await self._answer(chat, question)
            # Plain: in Markdown, a page could get the model to write an image link that the chat client would fetch.
            await turn.send_activity(Activity(type=ActivityTypes.message, text=text, text_format="plain"))

        if activity.delivery_mode == DeliveryModes.expect_replies:
            await answer(context)
        else:
            # Channels wait only seconds for the HTTP answer, so the reply follows in a turn of its own.
            assert context.identity is not None
            task = asyncio.create_task(
                context.adapter.continue_conversation_with_claims(context.identity, activity, answer)
            )
            self._turns.add(task)
            task.add_done_callback(self._turns.discard)

    async def finish_turns(self) -> None:
        await asyncio.gather(*self._turns, return_exceptions=True)

    def _chat(self, activity: Activity) -> Chat:
        # With the channel's conversation in the key, what a user said in private stays out of a group.
        key = (str(activity.channel_id), activity.conversation.id, activity.from_property.id)
        chat = self._chats.setdefault(key, Chat())
        self._chats.move_to_end(key)
        if len(self._chats) > MAX_CHATS:
            self._chats.popitem(last=False)
        return chat

    async def _answer(self, chat: Chat, text: str) -> str:
        try:
            return with_sources(await self._run_with_evidence(text, chat.conversation))
        except AgentError as error:
            return f"{FAILED} {error}"
        except (BadRequestError, NotFoundError) as error:
            # Too long, expired or filtered: every later request on this history would be refused too.
            logger.warning("The service refused a conversation: %s", error.code)
            chat.conversation = Conversation()
            return f"{FAILED} I have had to forget our conversation so far."
        except Exception as error:
            logger.error("A turn failed: %s", type(error).__name__)
            return FAILED

    async def _run_with_evidence(self, text: str, conversation: Conversation) -> Reply:
        if self._evidence_dir is None:
            return await self._agent.run(text, conversation)
        try:
            with self._processor.capture() as run:
                return await self._agent.run(text, conversation)
        finally:
            document = json.dumps(run.finalize(), ensure_ascii=False, indent=2)
            (self._evidence_dir / f"{run.run_id}.json").write_text(document, encoding="utf-8")


def with_sources(reply: Reply) -> str:
    """Bing's terms ask for the cited pages and a link to each search."""
    text, numbers, lines = reply.text, dict[str, int](), []
    for citation in reply.citations:
        if citation.url not in numbers:
            numbers[citation.url] = len(numbers) + 1
            lines.append(f"[{len(numbers)}] {citation.title} {citation.url}")
        if citation.marker.startswith("【"):
            text = text.replace(citation.marker, f"[{numbers[citation.url]}]")
    for search in reply.searches:
        query = search.get("query") or parse_qs(urlsplit(search.get("requesturl", "")).query).get("q", [""])[0]
        if query:
            lines.append(f"Bing search: https://www.bing.com/search?{urlencode({'q': query})}")
    return "\n".join([text, "", *lines]).strip()
