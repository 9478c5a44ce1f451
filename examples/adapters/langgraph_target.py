"""A LangGraph graph as a Target. Needs langchain, and langchain-openai or another provider's package."""

from langchain.chat_models import init_chat_model
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from shop import MODEL, PROMPT, find_order, serve

from otel_bridge.adapters import LangGraphObserver

model = init_chat_model(MODEL).bind_tools([find_order])

builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke([("system", PROMPT), *state["messages"]])]})
builder.add_node("tools", ToolNode([find_order]))
builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = builder.compile()


def invoke(context):
    observer = LangGraphObserver(context.observe)
    inputs = {"messages": [("user", context.text)]}
    observer.observe_input(inputs, system=PROMPT)
    for part in graph.stream(inputs, stream_mode="updates", subgraphs=True):
        observer.observe_stream_part(part)
    return {"final_response": observer.final_response}


if __name__ == "__main__":
    serve("target-langgraph", invoke)
