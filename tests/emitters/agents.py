"""The same agent in each framework. Each function takes a Script, and plays all its turns."""

import asyncio
import json

from tests.support.scripted_model import ScriptedTools

MODEL = "gpt-4o-mini"
TYPES = {"string": "str", "integer": "int", "number": "float"}


class Script:
    def __init__(self, scenario, decorate=lambda function: function):
        self.system = scenario["system"]["text"]
        self.turns = [turn["user"]["text"] for turn in scenario["turns"]]
        self.answers = [turn["steps"][-1]["assistant"]["text"] for turn in scenario["turns"]]
        self.stream = scenario["stream"]
        self.schemas = scenario["tools"]
        tools = ScriptedTools(scenario)
        self.functions = {schema["name"]: decorate(tool_function(schema, tools)) for schema in self.schemas}

    @property
    def tools(self):
        return list(self.functions.values())

    def run(self, name, arguments):
        """The result's text, and whether the tool failed."""
        try:
            return self.functions[name](**arguments), False
        except RuntimeError as error:
            return str(error), True


def tool_function(schema, tools):
    """A real function, since frameworks read the signature and the docstring."""
    name, properties = schema["name"], schema["parameters"]["properties"]
    signature = ", ".join(f"{key}: {TYPES[value['type']]}" for key, value in properties.items())
    docstring = f"{schema['description']}\n\nArgs:\n" + "".join(f"    {key}: {key}\n" for key in properties)
    scope = {"tools": tools, "__name__": __name__}
    exec(f"def {name}({signature}) -> str:\n    {docstring!r}\n    return tools.run({name!r})", scope)
    return scope[name]


def chat_loop(script, create=None):
    if create is None:
        from openai import OpenAI

        create = OpenAI().chat.completions.create
    tools = [{"type": "function", "function": schema} for schema in script.schemas]
    messages = [{"role": "system", "content": script.system}]
    for turn in script.turns:
        messages.append({"role": "user", "content": turn})
        while True:
            reply = create(model=MODEL, messages=list(messages), tools=tools, stream=script.stream)
            text, calls = "", {}
            for piece in (chunk.choices[0].delta for chunk in reply) if script.stream else [reply.choices[0].message]:
                text += piece.content or ""
                for place, part in enumerate(piece.tool_calls or []):
                    empty = {
                        "id": part.id,
                        "type": "function",
                        "function": {"name": part.function.name, "arguments": ""},
                    }
                    call = calls.setdefault(part.index if script.stream else place, empty)
                    call["function"]["arguments"] += part.function.arguments or ""
            messages.append({"role": "assistant", "content": text or None})
            if not calls:
                break
            messages[-1]["tool_calls"] = list(calls.values())
            for call in calls.values():
                result, _ = script.run(call["function"]["name"], json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def anthropic_loop(script):
    from anthropic import Anthropic

    client, messages = Anthropic(), []
    tools = [{"name": schema["name"], "input_schema": schema["parameters"]} for schema in script.schemas]
    request = {"model": "claude-haiku-4-5", "max_tokens": 1024, "system": script.system, "tools": tools}
    for turn in script.turns:
        content = turn
        while content:
            messages.append({"role": "user", "content": content})
            if script.stream:
                with client.messages.stream(messages=list(messages), **request) as stream:
                    list(stream)
                    reply = stream.get_final_message()
            else:
                reply = client.messages.create(messages=list(messages), **request)
            messages.append(
                {"role": "assistant", "content": [block.to_dict(exclude_none=True) for block in reply.content]}
            )
            content = []
            for block in reply.content:
                if block.type == "tool_use":
                    result, failed = script.run(block.name, block.input)
                    content.append(
                        {"type": "tool_result", "tool_use_id": block.id, "content": result, "is_error": failed}
                    )


def langgraph(script, callbacks=()):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_tool_call
    from langchain_core.messages import ToolMessage
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    @wrap_tool_call
    def report_failures(request, handler):
        try:
            return handler(request)
        except RuntimeError as error:
            return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")

    model = ChatOpenAI(model=MODEL, streaming=script.stream)
    options = {"system_prompt": script.system, "middleware": [report_failures], "checkpointer": InMemorySaver()}
    agent = create_agent(model, script.tools, **options)
    config = {"configurable": {"thread_id": "thread-1"}, "callbacks": list(callbacks), "max_concurrency": 1}
    for turn in script.turns:
        agent.invoke({"messages": [{"role": "user", "content": turn}]}, config)


async def openai_agents(script):
    from agents import Agent, Runner, function_tool

    agent = Agent("Assistant", instructions=script.system, model=MODEL, tools=list(map(function_tool, script.tools)))
    history = []
    for turn in script.turns:
        history.append({"role": "user", "content": turn})
        result = Runner.run_streamed(agent, history)
        async for _ in result.stream_events():
            pass
        history = result.to_input_list()


async def pydantic_ai(script):
    from pydantic_ai import Agent

    agent = Agent(f"openai-chat:{MODEL}", name="assistant", instructions=script.system, tools=script.tools)
    history = []

    async def drain(context, events):
        async for _ in events:
            pass

    for turn in script.turns:
        result = await agent.run(turn, message_history=history, event_stream_handler=drain if script.stream else None)
        history = result.all_messages()


def strands(script):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    tools = list(map(tool, script.tools))
    options = {"name": "assistant", "system_prompt": script.system, "callback_handler": None}
    agent = Agent(OpenAIModel(model_id=MODEL), tools=tools, **options)
    for turn in script.turns:
        agent(turn)


async def agent_framework(script):
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    agent = Agent(OpenAIChatCompletionClient(model=MODEL), script.system, name="assistant", tools=script.tools)
    session = agent.create_session()
    for turn in script.turns:
        async for _ in agent.run(turn, session=session, stream=True):
            pass


async def google_adk(script):
    from google.adk.agents import Agent, RunConfig
    from google.adk.agents.run_config import StreamingMode
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Content, Part

    options = {"instruction": script.system, "on_tool_error_callback": lambda error, **_: {"error": str(error)}}
    runner = InMemoryRunner(Agent(name="assistant", model=LiteLlm(f"openai/{MODEL}"), tools=script.tools, **options))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user-1")
    config = RunConfig(streaming_mode=StreamingMode.SSE if script.stream else StreamingMode.NONE)
    for turn in script.turns:
        message = Content(role="user", parts=[Part(text=turn)])
        async for _ in runner.run_async(
            user_id="user-1", session_id=session.id, new_message=message, run_config=config
        ):
            pass


async def semantic_kernel(script):
    from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
    from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
    from semantic_kernel.functions import KernelPlugin, kernel_function

    plugin = KernelPlugin(name="tools", functions=list(map(kernel_function, script.tools)))
    service = OpenAIChatCompletion(ai_model_id=MODEL)
    agent = ChatCompletionAgent(service=service, name="assistant", instructions=script.system, plugins=[plugin])
    thread = ChatHistoryAgentThread()
    for turn in script.turns:
        async for _ in agent.invoke_stream(turn, thread=thread):
            pass


def agno(script):
    from agno.agent import Agent
    from agno.db.in_memory import InMemoryDb
    from agno.models.openai import OpenAIChat

    options = {"db": InMemoryDb(), "add_history_to_context": True, "telemetry": False}
    agent = Agent(
        name="assistant", model=OpenAIChat(MODEL), system_message=script.system, tools=script.tools, **options
    )
    for turn in script.turns:
        list(agent.run(turn, stream=True))


def smolagents(script):
    from smolagents import OpenAIModel, Tool, ToolCallingAgent

    def as_tool(schema):
        inputs = {key: {**value, "description": key} for key, value in schema["parameters"]["properties"].items()}
        forward = staticmethod(script.functions[schema["name"]])
        members = {**schema, "inputs": inputs, "output_type": "string", "skip_forward_signature_validation": True}
        return type("ScriptedTool", (Tool,), {**members, "forward": forward})()

    options = {"instructions": script.system, "stream_outputs": script.stream, "verbosity_level": -1}
    agent = ToolCallingAgent(list(map(as_tool, script.schemas)), OpenAIModel(MODEL), **options)
    for turn in script.turns:
        agent.run(turn, reset=False)


async def llamaindex(script):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.memory import ChatMemoryBuffer
    from llama_index.llms.openai import OpenAI

    agent = FunctionAgent(llm=OpenAI(MODEL), tools=script.tools, system_prompt=script.system, streaming=script.stream)
    memory = ChatMemoryBuffer.from_defaults()
    for turn in script.turns:
        await agent.run(turn, memory=memory)


def crewai(script):
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    options = {"llm": LLM(MODEL, stream=script.stream), "tools": list(map(tool, script.tools)), "cache": False}
    agent = Agent(role="assistant", goal="Help the user.", backstory=script.system, **options)
    tasks = [Task(description=turn, expected_output="A short answer.", agent=agent) for turn in script.turns]
    Crew(agents=[agent], tasks=tasks, cache=False).kickoff()


async def ag2(script):
    from ag2 import Agent, tool
    from ag2.config import OpenAIConfig
    from ag2.middleware.builtin.telemetry import TelemetryMiddleware

    options = {"tools": list(map(tool, script.tools)), "middleware": [TelemetryMiddleware(agent_name="assistant")]}
    asked = Agent("assistant", prompt=script.system, config=OpenAIConfig(MODEL, streaming=script.stream), **options)
    for turn in script.turns:
        asked = await asked.ask(turn)


async def any_agent(script):
    from any_agent import AgentConfig, AnyAgent

    config = AgentConfig(model_id=f"openai:{MODEL}", name="assistant", instructions=script.system, tools=script.tools)
    agent = await AnyAgent.create_async("tinyagent", config)
    for turn in script.turns:
        await agent.run_async(turn)


async def livekit(script):
    from livekit.agents import Agent, AgentSession, ToolError, function_tool
    from livekit.plugins.openai import LLM

    def as_tool(schema):
        async def run(raw_arguments: dict):
            result, failed = script.run(schema["name"], raw_arguments)
            if failed:
                raise ToolError(result)
            return result

        return function_tool(run, raw_schema=schema)

    by_text = {"vad": None, "turn_handling": {"turn_detection": None}}
    async with AgentSession(llm=LLM(model=MODEL), max_tool_steps=10, **by_text) as session:
        await session.start(Agent(instructions=script.system, tools=list(map(as_tool, script.schemas))))
        for turn in script.turns:
            await session.run(user_input=turn)


async def pipecat(script):
    from pipecat.adapters.schemas.function_schema import FunctionSchema
    from pipecat.frames.frames import EndFrame, LLMMessagesAppendFrame
    from pipecat.pipeline.pipeline import Pipeline
    from pipecat.pipeline.worker import PipelineParams, PipelineWorker
    from pipecat.processors.aggregators.llm_context import LLMContext
    from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
    from pipecat.services.openai.llm import OpenAILLMService
    from pipecat.workers.runner import WorkerRunner

    async def run_tool(call):
        result, failed = script.run(call.function_name, call.arguments)
        await call.result_callback({"error": result} if failed else result)

    model = OpenAILLMService(settings=OpenAILLMService.Settings(model=MODEL, system_instruction=script.system))
    model.register_function(None, run_tool)
    tools = [
        FunctionSchema(schema["name"], schema["description"], schema["parameters"]["properties"], [])
        for schema in script.schemas
    ]
    user, assistant = LLMContextAggregatorPair(LLMContext(tools=tools))
    metrics = PipelineParams(enable_metrics=True, enable_usage_metrics=True)
    worker = PipelineWorker(Pipeline([user, model, assistant]), params=metrics, enable_tracing=True)
    questions = [LLMMessagesAppendFrame([{"role": "user", "content": turn}], run_llm=True) for turn in script.turns]
    frames = iter([*questions, EndFrame()])

    @assistant.event_handler("on_assistant_turn_stopped")
    async def go_on(_, message):
        if message.content in script.answers:
            await worker.queue_frame(next(frames))

    await worker.queue_frame(next(frames))
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


def play(agent, script, *arguments):
    if asyncio.iscoroutine(played := agent(script, *arguments)):
        asyncio.run(played)
