"""The hook port: the operator's code, at eight points of the loop."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from ports.bounds import Point
from ports.messages import ToolCall, ToolResult
from ports.model import ModelInfo, StopReason
from ports.policy import Rules
from ports.tools import Action
from ports.turns import TurnSettings
from ports.values import JsonObject, Value


class Moment(Value, frozen=True):
    point: Point
    session_id: str
    turn_id: str
    settings: TurnSettings  # with the mode and the bounds as they are now
    rules: Rules
    steps: int  # replies so far in this turn
    session_steps: int
    text: str  # the turn's last reply
    stop: StopReason  # how that reply ended
    refused: bool  # a call of this turn has been denied or blocked
    kept: Mapping[str, JsonObject]  # by tool, its latest ToolOutput.keep in this session
    call: ToolCall | None = None  # for hooks, at pre_tool and post_tool
    result: ToolResult | None = None  # for hooks, at post_tool
    seconds_left: float = math.inf  # of the turn's time limit
    model: ModelInfo | None = None  # the one that the turn is using
    action: Action | None = None  # the call's. Its `tool` is the real one, if the call stands for another


class HookReport(Value, frozen=True):
    """How a hook's command ended, for the journal."""

    exit_code: int | None  # None if it did not start or timed out
    seconds: float
    output: str
    problem: str | None = None


class HookOutcome(Value, frozen=True):
    veto: str | None = None  # at pre_tool, denies the call; at post_session, sends the agent back to work
    context: str | None = None  # for the model, as a hidden message
    report: HookReport | None = None


class Hook(Protocol):
    @property
    def name(self) -> str: ...

    async def fire(self, moment: Moment) -> HookOutcome | None: ...


class Hooks(Protocol):
    def at(self, moment: Moment) -> Sequence[Hook]:
        """Those to fire, in order. It is asked often, so it does no I/O."""
