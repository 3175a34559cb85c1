"""LangGraph's prebuilt agent, with no checkpointer."""

import sys

from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI

from .jobs import KEY, MOST_STEPS, SYSTEM, serve
from .tools import TOOLS

url, name = sys.argv[1:]
model = ChatOpenAI(model=name, base_url=url, api_key=KEY, stream_usage=True)
agent = create_agent(model, TOOLS, system_prompt=SYSTEM)


async def take_turn(prompt: str) -> int:
    characters, state = 0, {"messages": [{"role": "user", "content": prompt}]}
    async for message, _ in agent.astream(state, {"recursion_limit": MOST_STEPS}, stream_mode="messages"):
        if isinstance(message, AIMessageChunk):
            characters += len(message.content)
    return characters


serve(take_turn)
