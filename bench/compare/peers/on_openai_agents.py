"""The OpenAI Agents SDK on Chat Completions, with no session."""

import sys

from agents import Agent, ModelSettings, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI

from .jobs import KEY, MOST_STEPS, SYSTEM, serve
from .tools import TOOLS

url, name = sys.argv[1:]
agent = Agent(
    name="reader",
    instructions=SYSTEM,
    model=OpenAIChatCompletionsModel(name, AsyncOpenAI(base_url=url, api_key=KEY)),
    model_settings=ModelSettings(include_usage=True),
    tools=[function_tool(tool) for tool in TOOLS],
)


async def take_turn(prompt: str) -> int:
    characters = 0
    async for event in Runner.run_streamed(agent, prompt, max_turns=MOST_STEPS).stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            characters += len(event.data.delta)
    return characters


serve(take_turn)
