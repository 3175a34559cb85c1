"""A two-step tool conversation through each official SDK's typed API, with what it saw in one form."""

import json
from dataclasses import dataclass, field

import anthropic
import openai
from google import genai
from google.genai import types

from tests.scripted.wire import SCHEMA

APIS = ["openai-chat", "openai-responses", "anthropic", "gemini"]
SDK_ERRORS = (openai.APIError, anthropic.APIError, genai.errors.APIError)


@dataclass
class Seen:
    text: str
    reasoning: str
    calls: list
    stop: str
    usage: tuple  # input, cached, output and reasoning, as the API counts them
    deltas: list = field(default_factory=list)


class Client:
    def __init__(self, server, key="dummy", model="m"):
        self.model = model
        self.sdk = self.connect(server, key)
        self.history = [self.user("List the files")]

    def user(self, text):
        return {"role": "user", "content": text}


class ChatClient(Client):
    def connect(self, server, key):
        return openai.OpenAI(base_url=server.base_url("openai-chat"), api_key=key, max_retries=0)

    def ask(self, stream):
        options = {
            "model": self.model,
            "messages": [{"role": "system", "content": "Be brief"}, *self.history],
            "tools": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}],
        }
        deltas = []
        if stream:
            with self.sdk.chat.completions.stream(
                **options, stream_options={"include_usage": True}
            ) as events:
                deltas = [event.delta for event in events if event.type == "content.delta" and event.delta]
                result = events.current_completion_snapshot
        else:
            result = self.sdk.chat.completions.create(**options)
        message, usage = result.choices[0].message, result.usage
        calls = message.tool_calls or []
        self.history.append(message.to_dict())
        self.history += [{"role": "tool", "tool_call_id": call.id, "content": "a.txt"} for call in calls]
        return Seen(
            message.content or "",
            getattr(message, "reasoning_content", ""),
            [(call.function.name, json.loads(call.function.arguments)) for call in calls],
            result.choices[0].finish_reason,
            (
                usage.prompt_tokens,
                usage.prompt_tokens_details.cached_tokens,
                usage.completion_tokens,
                usage.completion_tokens_details.reasoning_tokens,
            ),
            deltas,
        )


class ResponsesClient(ChatClient):
    def ask(self, stream):
        options = {
            "model": self.model,
            "instructions": "Be brief",
            "input": self.history,
            "tools": [{"type": "function", "name": "bash", "parameters": SCHEMA, "strict": False}],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        deltas = []
        if stream:
            with self.sdk.responses.stream(**options) as events:
                events = list(events)
            deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
            result = events[-1].response
        else:
            result = self.sdk.responses.create(**options)
        calls = [item for item in result.output if item.type == "function_call"]
        self.history += result.output
        self.history += [
            {"type": "function_call_output", "call_id": c.call_id, "output": "a.txt"} for c in calls
        ]
        usage = result.usage
        return Seen(
            result.output_text,
            "".join(item.summary[0].text for item in result.output if item.type == "reasoning"),
            [(call.name, json.loads(call.arguments)) for call in calls],
            result.incomplete_details.reason if result.incomplete_details else result.status,
            (
                usage.input_tokens,
                usage.input_tokens_details.cached_tokens,
                usage.output_tokens,
                usage.output_tokens_details.reasoning_tokens,
            ),
            deltas,
        )


class AnthropicClient(Client):
    def connect(self, server, key):
        return anthropic.Anthropic(base_url=server.base_url("anthropic"), api_key=key, max_retries=0)

    def ask(self, stream):
        options = {
            "model": self.model,
            "max_tokens": 2048,
            "system": "Be brief",
            "messages": self.history,
            "tools": [{"name": "bash", "input_schema": SCHEMA}],
            "thinking": {"type": "enabled", "budget_tokens": 1024},
        }
        deltas = []
        if stream:
            with self.sdk.messages.stream(**options) as events:
                deltas = list(events.text_stream)
                result = events.get_final_message()
        else:
            result = self.sdk.messages.create(**options)
        calls = [block for block in result.content if block.type == "tool_use"]
        self.history.append({"role": "assistant", "content": result.content})
        if calls:
            results = [{"type": "tool_result", "tool_use_id": call.id, "content": "a.txt"} for call in calls]
            self.history.append(self.user(results))
        usage = result.usage
        return Seen(
            "".join(block.text for block in result.content if block.type == "text"),
            "".join(block.thinking for block in result.content if block.type == "thinking"),
            [(call.name, call.input) for call in calls],
            result.stop_reason,
            (
                usage.input_tokens,
                usage.cache_read_input_tokens,
                usage.output_tokens,
                usage.output_tokens_details.thinking_tokens,
            ),
            deltas,
        )


class GeminiClient(Client):
    def connect(self, server, key):
        return genai.Client(api_key=key, http_options=types.HttpOptions(base_url=server.base_url("gemini")))

    def user(self, text):
        return types.UserContent(text)

    def ask(self, stream):
        declaration = types.FunctionDeclaration(name="bash", parameters_json_schema=SCHEMA)
        config = types.GenerateContentConfig(
            system_instruction="Be brief",
            tools=[types.Tool(function_declarations=[declaration])],
            thinking_config=types.ThinkingConfig(include_thoughts=True, thinking_level="HIGH"),
        )
        options = {"model": self.model, "contents": self.history, "config": config}
        models = self.sdk.models
        chunks = (
            list(models.generate_content_stream(**options))
            if stream
            else [models.generate_content(**options)]
        )
        contents = [chunk.candidates[0].content for chunk in chunks]
        parts = [part for content in contents for part in content.parts or ()]
        calls = [part.function_call for part in parts if part.function_call]
        self.history += contents
        if calls:
            results = [
                types.Part.from_function_response(name=c.name, response={"output": "a.txt"}) for c in calls
            ]
            self.history.append(self.user(results))
        texts = [part.text for part in parts if part.text and not part.thought]
        usage = chunks[-1].usage_metadata
        return Seen(
            "".join(texts),
            "".join(part.text for part in parts if part.thought),
            [(call.name, call.args) for call in calls],
            chunks[-1].candidates[0].finish_reason.value,
            (
                usage.prompt_token_count,
                usage.cached_content_token_count,
                usage.candidates_token_count,
                usage.thoughts_token_count,
            ),
            texts if stream else [],
        )


CLIENTS = dict(zip(APIS, [ChatClient, ResponsesClient, AnthropicClient, GeminiClient], strict=True))
