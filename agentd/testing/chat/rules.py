"""What Chat Completions servers refuse."""

import json
import re

from agentd.testing.failure import Failure
from agentd.testing.flavors import Flavor
from agentd.testing.gemini import signing
from agentd.testing.openai_shared import check_function, check_image_url, check_name, check_parameters
from agentd.testing.request import Request
from agentd.testing.shape import Node, bracketed, names

_MOST_TOOLS = 128
_PARAMETERS = names("""
    messages audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens
    max_tokens modalities n prediction presence_penalty reasoning_effort response_format seed stop verbosity
    web_search_options
""")
_PLAIN = names("role content name")
_FIELDS = {
    "system": _PLAIN,
    "developer": _PLAIN,
    "user": _PLAIN,
    "function": _PLAIN,
    "tool": _PLAIN | {"tool_call_id"},
    "assistant": _PLAIN | names("tool_calls refusal audio function_call annotations parsed"),
}
_PART_TYPES = {"user": names("text image_url input_audio file"), "assistant": names("text refusal")}


def check(request: Request, flavor: Flavor) -> None:
    body = Node(request.body)
    check_parameters(body, _PARAMETERS, flavor.parameters, body["reasoning_effort"])
    _check_limits(body, request.model)
    _check_tools(body)
    messages = body["messages"].nonempty_array()
    for message in messages:
        _check_message(message, request.model, flavor)
    _check_pairing(messages)
    _check_replayed_reasoning(messages, request, flavor)


def must_return_reasoning(request: Request, flavor: Flavor) -> bool:
    disabled = request.body.get("thinking") == {"type": "disabled"} or request.model == "deepseek-chat"
    return flavor.demands == "reasoning_content" and not disabled


def _check_limits(body: Node, model: str) -> None:
    for limit in (body["max_tokens"], body["max_completion_tokens"]):
        if limit:
            limit.integer(1)
    if body["max_tokens"] and re.match(r"o\d|gpt-[5-9]", model):
        message = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
        raise Failure(message, code="unsupported_parameter", param="max_tokens")


def _check_tools(body: Node) -> None:
    if not body["tools"]:
        for name in ("tool_choice", "parallel_tool_calls"):
            body[name].expect(not body[name], "no value, since no 'tools' are specified")
        return
    tools = body["tools"].nonempty_array()
    if len(tools) > _MOST_TOOLS:
        message = f"Invalid 'tools': array too long. Expected an array with maximum length {_MOST_TOOLS}."
        raise Failure(message, code="array_above_max_length", param="tools")
    for tool in tools:
        if tool["type"].one_of(("function", "custom")) == "function":
            tool["function"].object()
            check_function(tool["function"])
        else:
            check_name(tool["custom"]["name"])


def _check_message(message: Node, model: str, flavor: Flavor) -> None:
    role = message["role"].one_of(_FIELDS)
    if role in ("system", "developer") and model.startswith("o1-mini"):
        place = bracketed(message["role"].path)
        text = f"Unsupported value: '{place}' does not support '{role}' with this model."
        raise Failure(text, code="unsupported_value", param=place)
    if flavor.assistant_fields is not None:
        message.only(_FIELDS[role] | flavor.assistant_fields if role == "assistant" else _FIELDS[role])
    content = message["content"]
    if isinstance(content.value, list):
        for part in content.nonempty_array():
            _check_part(part, role, flavor)
    elif content or not (message["tool_calls"] or message["function_call"] or message["refusal"]):
        content.string()
    if message["tool_calls"]:
        for call in message["tool_calls"].nonempty_array():
            _check_call(call, flavor)


def _check_part(part: Node, role: str, flavor: Flavor) -> None:
    if role == "assistant" and flavor.reasoning_field == "content" and part["type"].value == "thinking":
        return
    kind = part["type"].one_of(_PART_TYPES.get(role, ("text",)))
    if kind == "text":
        part["text"].string()
    elif kind == "image_url":
        check_image_url(part["image_url"]["url"])


def _check_call(call: Node, flavor: Flavor) -> None:
    pattern = flavor.id_pattern
    call["id"].expect(re.fullmatch(pattern, call["id"].string()), f"an id that matches '^{pattern}$'")
    if call["type"].one_of(("function", "custom")) == "function":
        check_name(call["function"]["name"])
        arguments = call["function"]["arguments"]
        try:
            json.loads(arguments.string())
        except (ValueError, RecursionError):
            arguments.expect(False, "a string of valid JSON")


def _check_pairing(messages: list[Node]) -> None:
    unanswered: list[str] = []
    for message in messages:
        if message["role"].value == "tool":
            if (call_id := message["tool_call_id"].string()) not in unanswered:
                text = (
                    "Invalid parameter: messages with role 'tool' must be a response to a preceding "
                    f"message with 'tool_calls'. No unanswered call has the id '{call_id}'."
                )
                raise Failure(text, param=bracketed(message.path))
            unanswered.remove(call_id)
        elif unanswered:
            break
        else:
            unanswered = [call["id"].value for call in message["tool_calls"]]
    if unanswered:
        text = (
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            f"'tool_call_id'. These did not have response messages: {', '.join(unanswered)}"
        )
        raise Failure(text, param="messages")


def _check_replayed_reasoning(messages: list[Node], request: Request, flavor: Flavor) -> None:
    turn_start = max((i for i, message in enumerate(messages) if message["role"].value == "user"), default=0)
    for index, message in enumerate(messages if flavor.demands else ()):
        for position, call in enumerate(message["tool_calls"]):
            required = index > turn_start and position == 0
            if flavor.demands == "thought_signature":
                name = call["function"]["name"].string()
                signature = call["extra_content"]["google"]["thought_signature"]
                signing.check(signature, request.model, [name], required=required)
            elif required and must_return_reasoning(request, flavor) and not message["reasoning_content"]:
                place = f"the assistant message at message index {index}"
                raise Failure(f"Missing `reasoning_content` field in {place}.")
