"""Runs an Azure AI Foundry agent with a toolbox's functions and Bing grounding. Needs the `azure` extra."""

from otel_bridge.extras import require

require("azure.ai.projects", "azure")

from otel_bridge.adapters.azure.agent import AgentError, AzureAgent, Conversation, Reply, StepLimitError  # noqa: E402
from otel_bridge.adapters.azure.registration import register_agent  # noqa: E402
from otel_bridge.adapters.azure.responses import Citation  # noqa: E402

__all__ = ["AgentError", "AzureAgent", "Citation", "Conversation", "Reply", "StepLimitError", "register_agent"]
