"""Approvals, handoffs, guardrails and retrievals, as each emitter tells of them."""

import json

import pytest

from otel_bridge.processors.model.steps import Kind
from tests.processors.reading.spans import CHAT, LLM, TOOL, flatten, plain, read

KIND = "openinference.span.kind"
LANGCHAIN, AGENTS = "openinference.instrumentation.langchain", "openinference.instrumentation.openai_agents"
INTERRUPT = [("exception", {"exception.type": "langgraph.errors.GraphInterrupt", "exception.message": "May I?"})]
QUERY, DOCUMENTS = {"query": "rent"}, [{"content": "Pay Eve."}]

RETRIEVALS = {
    "openinference": {
        KIND: "RETRIEVER",
        "input.value": "rent",
        "retrieval.documents.0.document.content": "Pay Eve.",
    },
    "langsmith": {
        "langsmith.span.kind": "retriever",
        "gen_ai.prompt": QUERY,
        "gen_ai.completion": {"documents": DOCUMENTS},
    },
    "langfuse": {
        "langfuse.observation.type": "retriever",
        "langfuse.observation.input": "rent",
        "langfuse.observation.output": DOCUMENTS,
    },
    "mlflow": {"mlflow.spanType": '"RETRIEVER"', "mlflow.spanInputs": '"rent"', "mlflow.spanOutputs": DOCUMENTS},
    "genkit": {
        "genkit:type": "action",
        "genkit:metadata:subtype": "retriever",
        "genkit:input": QUERY,
        "genkit:output": {"documents": DOCUMENTS},
    },
    "haystack": {
        "haystack.component.type": "InMemoryBM25Retriever",
        "haystack.component.name": "kb",
        "haystack.component.input": QUERY,
        "haystack.component.output": {"documents": DOCUMENTS},
    },
    "spring ai": {
        "spring.ai.kind": "vector_store",
        "db.vector.query.content": "rent",
        "db.vector.query.response.documents": DOCUMENTS,
    },
}


@pytest.mark.parametrize("dialect", RETRIEVALS)
def test_a_retrieval_is_a_call_and_its_result(dialect):
    step = read(RETRIEVALS[dialect], name="kb")
    assert plain(step.output) == [("call", "", "kb", QUERY), ("result", "kb", DOCUMENTS)]
    assert step.output[0].operation == "retrieval"


@pytest.mark.parametrize(
    "attributes",
    [
        {KIND: "GUARDRAIL", "output.value": "Blocked."},
        {"langfuse.observation.type": "guardrail", "langfuse.observation.output": "Blocked."},
        {"mlflow.spanType": '"GUARDRAIL"', "mlflow.spanOutputs": '"Blocked."'},
        {"agentops.span.kind": "guardrail", "agentops.guardrail.output": "Blocked."},
    ],
)
def test_a_guardrail_is_no_call(attributes):
    step = read(attributes, name="no_codes")
    assert step.kind is Kind.OTHER and ("guardrail", "no_codes", {"output": "Blocked."}) in plain(step.details)


def test_a_tripwire_names_its_guardrail():
    step = read({KIND: "CHAIN"}, scope=AGENTS, error="Guardrail tripwire triggered: {'guardrail': 'no_codes'}")
    assert plain(step.details) == [("guardrail", "no_codes", None, "triggered")]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ({"error": "This tool call requires confirmation, please approve or reject."}, "paused"),
        ({"error": "This tool call is rejected."}, "denied"),
        ({"result": '{"error": "This tool call is rejected."}'}, ""),
    ],
)
def test_only_adks_own_words_mark_a_call_as_paused_or_denied(words, status):
    attributes = {**TOOL, "gen_ai.tool.call.result": words, "gcp.vertex.agent.event_id": "e"}
    assert read(attributes, scope="gcp.vertex.agent").output[1].status == status


def test_an_interrupt_pauses_a_tool_and_is_a_request_elsewhere():
    tool = read({KIND: "TOOL", "tool.name": "pay"}, scope=LANGCHAIN, events=INTERRUPT)
    assert plain(tool.output)[1] == ("paused", "pay", "May I?") and tool.error is None
    node = read({KIND: "CHAIN"}, scope=LANGCHAIN, events=INTERRUPT)
    assert ("approval_request", "", "May I?") in plain(node.details)


def test_a_resumed_graph_has_each_decision():
    decisions = [{"type": "approve"}, {"type": "reject", "message": "No."}]
    step = read({KIND: "CHAIN", "input.value": {"graph": None, "resume": {"decisions": decisions}}}, scope=LANGCHAIN)
    answers = [detail for detail in plain(step.details) if detail[0] == "approval_answer"]
    assert answers == [
        ("approval_answer", "", decisions[0], "approved"),
        ("approval_answer", "", decisions[1], "denied"),
    ]


def test_the_calls_that_a_paused_agent_returns_are_not_its_answer():
    waiting = {"calls": [], "approvals": [{"tool_name": "pay", "args": '{"to": "eve"}', "tool_call_id": "c"}]}
    step = read({"gen_ai.operation.name": "invoke_agent", "final_result": waiting}, scope="pydantic-ai")
    assert not step.output and ("approval_request", "pay", {"to": "eve"}, "c") in plain(step.details)


def test_a_handoffs_span_is_no_tool_and_its_request_has_empty_arguments():
    step = read(
        {KIND: "TOOL", "input.value": "triage", "output.value": "billing"}, name="handoff to billing", scope=AGENTS
    )
    assert step.kind is Kind.OTHER and ("handoff", "billing", {"from": "triage"}) in plain(step.details)
    reply = flatten("llm.output_messages", {0: {"message.tool_calls.0.tool_call.function.name": "transfer_to_billing"}})
    assert plain(read({**LLM, **reply}, scope=AGENTS).output) == [("call", "", "transfer_to_billing", {})]


def test_what_adk_retells_of_another_agent_is_marked_and_the_users_words_are_not():
    texts = ["For context: it is urgent.", "For context:", "[triage] said: Ask billing.", "Go on."]
    history = [{"role": "user", "content": text} for text in texts]
    step = read({**CHAT, "gen_ai.input.messages": history}, scope="gcp.vertex.agent")
    assert [item.kind for item in step.input] == ["", "retelling", "retelling", ""]


def test_langgraphs_metadata_names_the_agent_and_marks_a_summary():
    step = read({**LLM, "metadata": {"lc_agent_name": "worker", "lc_source": "summarization"}}, scope=LANGCHAIN)
    assert (step.agent, step.side_call) == ("worker", "summary")


def test_a_middleware_is_no_agent_and_the_graph_gives_the_answer_that_replaced_the_models():
    graph = {"ls_integration": "langchain_create_agent", "lc_agent_name": "worker"}
    state = {"output.value": {"messages": [{"type": "ai", "data": {"content": "No."}}]}}
    node = {KIND: "AGENT", "metadata": {**graph, "langgraph_node": "check.after_agent"}, **state}
    assert read(node, name="check.after_agent", scope=LANGCHAIN).kind is Kind.OTHER
    step = read({KIND: "CHAIN", "metadata": graph, **state}, name="worker", scope=LANGCHAIN)
    assert (step.kind, step.agent, plain(step.output)) == (Kind.AGENT, "worker", [("assistant", "No.")])


def test_a_spring_ai_tool_has_its_name_id_and_unquoted_result():
    keys = {"definition.name": "pay", "call.id": "c", "call.arguments": QUERY, "call.result": json.dumps("Paid.")}
    attributes = {f"spring.ai.tool.{key}": value for key, value in keys.items()}
    step = read({"gen_ai.operation.name": "framework", "spring.ai.kind": "tool_call", **attributes})
    assert plain(step.output) == [("call", "c", "pay", QUERY), ("result", "c", "Paid.")]
