"""Calls and results retold as plain messages, for a request that may not hold the real ones."""

from adapters.models.wire_json import dumps
from ports.messages import AssistantMessage, Image, Message, Text, ToolResults, UserMessage


def narrated(message: Message) -> Message:
    if isinstance(message, AssistantMessage) and message.calls:
        calls = (f"[Called {call.name} with {dumps(call.arguments).decode()}]" for call in message.calls)
        return AssistantMessage((Text("\n".join((message.text, *calls)).lstrip()),))
    if isinstance(message, ToolResults):
        parts: list[Text | Image] = []
        for result in message.results:
            outcome = "failed" if result.is_error else "returned"
            parts += (Text(f"[The call of {result.name} {outcome}:]\n{result.text}"), *result.images)
        return UserMessage(tuple(parts))
    return message
