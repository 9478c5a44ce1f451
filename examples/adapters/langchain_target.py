"""A LangChain agent as a Target. Needs langchain, and langchain-openai or another provider's package."""

from langchain.agents import create_agent
from shop import MODEL, PROMPT, find_order, serve

from otel_bridge.adapters.langchain import LangChainCallbackHandler

agent = create_agent(MODEL, [find_order], system_prompt=PROMPT)


def invoke(context):
    handler = LangChainCallbackHandler(context.observe)
    agent.invoke({"messages": [("user", context.text)]}, {"callbacks": [handler]})
    return {"final_response": handler.final_response}


if __name__ == "__main__":
    serve("target-langchain", invoke)
