"""The hook port: the operator's code, at eight points of the loop."""

from typing import Literal, Protocol, TypeAlias

from ports.messages import ToolCall, ToolResult
from ports.turns import TurnSettings
from ports.values import Value

Point: TypeAlias = Literal[
    "pre_session",
    "pre_queue_drain",
    "post_queue_drain",
    "pre_stream",
    "post_stream",
    "pre_tool",
    "post_tool",
    "post_session",
]


class Moment(Value, frozen=True):
    point: Point
    session_id: str
    turn_id: str
    settings: TurnSettings
    steps: int
    text: str  # the turn's last reply
    call: ToolCall | None = None  # at pre_tool and post_tool
    result: ToolResult | None = None  # at post_tool


class HookOutcome(Value, frozen=True):
    veto: str | None = None  # at pre_tool, denies the call; at post_session, sends the agent back to work
    context: str | None = None  # for the model, as a hidden message


class Hook(Protocol):
    @property
    def name(self) -> str: ...

    async def fire(self, moment: Moment) -> HookOutcome | None: ...
