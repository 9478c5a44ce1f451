"""LangChain's parts, for the tests of the three adapters that rest on it."""

from importlib.util import find_spec

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.chat_models import init_chat_model

# No release of langchain-openai fits both the pinned langchain-core and the pinned openai-agents.
PROVIDER = "openai" if find_spec("langchain_openai") else "anthropic"


def chat_model(model, provider=PROVIDER, **options):
    url = model.base_url if provider == "openai" else model.origin
    return init_chat_model(f"{provider}:scripted", base_url=url, api_key="unused", max_retries=0, **options)


def agent_of(llm, tools, middleware=(), **options):
    """Its model is told of a tool's failure, which would otherwise end the run."""
    return create_agent(llm, tools, middleware=[*middleware, ToolRetryMiddleware(max_retries=0)], **options)


def example_environment(model):
    return {
        "MODEL": f"{PROVIDER}:scripted",
        "OPENAI_BASE_URL": model.base_url,
        "OPENAI_API_KEY": "unused",
        "ANTHROPIC_BASE_URL": model.origin,
        "ANTHROPIC_API_KEY": "unused",
    }


def asking(text):
    return {"messages": [("user", text)]}
