"""What a model that works by itself, such as a vendor's CLI, reports on the way to its reply."""

from typing import Literal

from ports.usage import Usage
from ports.values import JsonObject, Value


class Activity(Value, frozen=True, omit_defaults=True):
    """It has already happened: the loop journals it, and runs nothing."""

    kind: Literal[
        "session",
        "text",
        "reasoning",
        "tool_call",
        "tool_result",
        "refusal",
        "rate_limit",
        "terminal",
        "notice",
        "step",  # a call that it answered by itself, without the gate. The turn's limits count it
    ]  # a refusal is a call that needed an approval which nobody could give, so the turn ends as blocked
    text: str = ""
    call_id: str | None = None  # the vendor's
    tool: str | None = None
    arguments: JsonObject | None = None
    is_error: bool = False
    subagent: str | None = None  # the call that started the subagent which this is from
    usage: Usage | None = None  # of a step: the tokens that no reply or step has counted yet
