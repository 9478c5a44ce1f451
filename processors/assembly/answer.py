"""A run's final response: the last reply of its outermost agent, with all its parts."""

from collections.abc import Iterable, Sequence

from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.steps import Item, Kind, Text

# The part of an agent's answer that passes on another agent's reply.
RELAYED = "relayed"
# A refusal is an answer too. Reasoning and descriptions of media are not.
_SPOKEN_PARTS = ("", "refusal", "transcription", RELAYED)
_NOT_SAID_TO_THE_USER = (otel.FROM_HISTORY, otel.EARLIER_TURN, otel.SIDE_CALL, otel.CHOICE_INDEX)


def final_response(facts: Sequence[Fact]) -> str | None:
    """`facts` are a run's, in order. None where the agent said nothing."""
    said = [fact for fact in facts if _is_spoken(fact)]
    if not said:
        return None
    # A check or a sub-agent may speak after the answer. The outermost agent's own account says which reply it was.
    if (stated := _stated_answer(facts)) and any(fact.data["text"] == stated for fact in said):
        return stated
    reply = said[-1].attributes.get(otel.REPLY_ID)
    parts = [fact for fact in said if fact.attributes.get(otel.REPLY_ID) == reply] if reply else said[-1:]
    return "".join(fact.data["text"] for fact in parts)


def spoken_text(reply: Iterable[Item]) -> str:
    """What one reply says to the user."""
    texts = (item for item in reply if isinstance(item, Text) and item.role == "assistant")
    return "".join(item.text or "" for item in texts if item.kind in _SPOKEN_PARTS and not item.choice)


def _stated_answer(facts: Sequence[Fact]) -> str:
    """The output of the agent span that ends the run: one with none above it, after which nothing more is said."""
    for fact in reversed(facts):
        if _is_spoken(fact):
            break
        if (node := fact.node) and node.step.kind is Kind.AGENT and not (node.agent_span or node.tool_span):
            return spoken_text(node.step.output) if len(node.step.output) == 1 else ""
    return ""


def _is_spoken(fact: Fact) -> bool:
    if fact.type != "message" or fact.data["role"] != "assistant":
        return False
    is_within_a_tool = fact.node is not None and fact.node.tool_span is not None
    is_aside = any(fact.attributes.get(name) for name in _NOT_SAID_TO_THE_USER)
    return fact.attributes.get(otel.PART, "") in _SPOKEN_PARTS and not is_aside and not is_within_a_tool
