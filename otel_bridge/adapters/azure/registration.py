"""Creates or updates the agent's definition on the service."""

from collections.abc import Iterable
from contextlib import suppress

from azure.ai.projects import models
from azure.ai.projects.aio import AIProjectClient
from azure.core.exceptions import ResourceNotFoundError

from otel_bridge.toolbox import Tool


async def register_agent(
    project: AIProjectClient,
    name: str,
    *,
    model: str,
    instructions: str,
    tools: Iterable[Tool],
    bing_connection_id: str | None = None,
) -> models.AgentVersionDetails:
    """Make this the latest version of the agent `name`. Where it already is, nothing is written."""
    offered: list[models.Tool] = [_function(tool) for tool in tools]
    if bing_connection_id:
        search = models.BingGroundingSearchConfiguration(project_connection_id=bing_connection_id)
        parameters = models.BingGroundingSearchToolParameters(search_configurations=[search])
        offered.append(models.BingGroundingTool(bing_grounding=parameters))
    definition = models.PromptAgentDefinition(model=model, instructions=instructions, tools=offered)
    with suppress(ResourceNotFoundError):
        latest = (await project.agents.get(name)).versions.latest
        if latest.definition.as_dict() == definition.as_dict():
            return latest
    return await project.agents.create_version(name, definition=definition)


def _function(tool: Tool) -> models.FunctionTool:
    return models.FunctionTool(
        name=tool.name,
        description=tool.description,
        # MCP lets a tool without parameters omit `properties`; function calling does not.
        parameters={"properties": {}, **tool.input_schema},
        # Strict mode takes only a subset of JSON Schema, with every property required.
        strict=False,
    )
