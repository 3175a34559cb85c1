"""The loop that one writes by hand on the openai SDK. It validates and stores nothing."""

import inspect
import json
import sys
from typing import Any

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionFunctionToolParam

from .jobs import KEY, SYSTEM, serve
from .tools import TOOLS

_TYPES = {str: "string", int: "integer", bool: "boolean"}


def declared(tool: Any) -> ChatCompletionFunctionToolParam:
    parameters = inspect.signature(tool).parameters.values()
    schema: dict[str, object] = {
        "type": "object",
        "properties": {one.name: {"type": _TYPES[one.annotation]} for one in parameters},
        "required": [one.name for one in parameters if one.default is one.empty],
    }
    return {
        "type": "function",
        "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": schema},
    }


url, name = sys.argv[1:]
client = AsyncOpenAI(base_url=url, api_key=KEY)
declarations, by_name = list(map(declared, TOOLS)), {tool.__name__: tool for tool in TOOLS}


async def take_turn(prompt: str) -> int:
    messages: list[Any] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    characters = 0
    while True:
        text, calls = await reply_to(messages)
        characters += len(text)
        if not calls:
            return characters
        messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        for call in calls:
            result = await by_name[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


async def reply_to(messages: list[Any]) -> tuple[str, list[Any]]:
    pieces: list[str] = []
    calls: list[Any] = []
    stream = await client.chat.completions.create(
        model=name, messages=messages, tools=declarations, stream=True, stream_options={"include_usage": True}
    )
    async for chunk in stream:
        for choice in chunk.choices:
            pieces.append(choice.delta.content or "")
            for part in choice.delta.tool_calls or ():
                assert part.function
                if part.index == len(calls):
                    function = {"name": part.function.name, "arguments": ""}
                    calls.append({"id": part.id, "type": "function", "function": function})
                calls[part.index]["function"]["arguments"] += part.function.arguments or ""
    return "".join(pieces), calls


serve(take_turn)
