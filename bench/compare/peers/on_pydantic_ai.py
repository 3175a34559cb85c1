"""pydantic-ai on Chat Completions."""

import sys

from pydantic_ai import Agent, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from .jobs import KEY, MOST_STEPS, SYSTEM, serve
from .tools import TOOLS

url, name = sys.argv[1:]
model = OpenAIChatModel(name, provider=OpenAIProvider(base_url=url, api_key=KEY))
agent = Agent(model, instructions=SYSTEM, tools=TOOLS)


async def take_turn(prompt: str) -> int:
    characters = 0
    async with agent.run_stream_events(prompt, usage_limits=UsageLimits(request_limit=MOST_STEPS)) as events:
        async for event in events:
            if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                characters += len(event.delta.content_delta)
            elif isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                characters += len(event.part.content)
    return characters


serve(take_turn)
