"""The end of the running turn, read from the history at a cost that does not grow with it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeAlias

from ports.hooks import Moment
from ports.messages import AssistantMessage, Message, ToolCall, ToolResult, ToolResults

_MAX_MESSAGES = 1000

Answered: TypeAlias = tuple[ToolCall, ToolResult]
Batch: TypeAlias = list[Answered]


def recent_batches(moment: Moment, history: Sequence[Message]) -> Iterator[Batch]:
    """For each step of this turn, newest first, the calls that have their results."""
    return islice(_batches(history), moment.steps)


def reply_has_calls(history: Sequence[Message]) -> bool:
    replies = (message for message in _tail(history) if isinstance(message, AssistantMessage))
    return any(reply.calls for reply in islice(replies, 1))


def _batches(history: Sequence[Message]) -> Iterator[Batch]:
    results: Sequence[ToolResult] = ()
    for message in _tail(history):
        if isinstance(message, ToolResults):
            results = message.results
        elif isinstance(message, AssistantMessage):
            yield list(zip(message.calls, results, strict=False))
            results = ()


def _tail(history: Sequence[Message]) -> Iterator[Message]:
    return islice(reversed(history), _MAX_MESSAGES)
