"""Which of the user's messages are still open. No I/O."""

from collections.abc import Sequence

from ports.messages import AssistantMessage, Message, ToolResults, UserMessage
from states.conversation import is_visible

ENDED_UNFINISHED = "That request ended unfinished"


def unanswered(history: Sequence[Message], *, resuming: bool = False) -> list[UserMessage]:
    """The user's latest messages, unless they were answered. Only `resuming` reopens an unfinished turn."""
    found: list[UserMessage] = []
    for message in reversed(history):
        if isinstance(message, UserMessage) and not message.hidden:
            found.append(message)
        elif is_ending(message):
            if found or not resuming:
                break
        elif is_visible(message) and (found or (isinstance(message, AssistantMessage) and not message.calls)):
            break
    return found[::-1]


def can_be_answered(history: Sequence[Message]) -> bool:
    last = next(filter(is_visible, reversed(history)), None)
    cut_short = bool(history) and is_ending(history[-1])
    return cut_short or isinstance(last, UserMessage | ToolResults)


def is_ending(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.hidden and ENDED_UNFINISHED in message.text[:60]
