"""The approver port: who answers when the policy says "ask"."""

from typing import Protocol

from ports.messages import ToolCall
from ports.model_choice import ModelChoice
from ports.policy import Verdict
from ports.tools import Action
from ports.turns import TurnSettings
from ports.usage import Usage
from ports.values import Value


class Question(Value, frozen=True):
    session_id: str  # whose approver is asked: for a child, that of the turn that a client started
    settings: TurnSettings
    model: ModelChoice  # the one that the turn is using
    call: ToolCall
    action: Action
    reason: str  # why the policy asks
    first_intent: str  # the user's own words; never the model's, a tool's or a reminder's
    latest_intent: str
    spent: str | None = None  # the limit that forbids another model call, if any


class Answer(Value, frozen=True):
    verdict: Verdict
    usage: Usage | None = None  # what deciding cost


class Wait(Value, frozen=True):
    """The turn waits on disk until a decision reaches its inbox."""

    attended: bool = False  # only for as long as a client is attached to answer


class Approver(Protocol):
    def can_answer(self, question: Question) -> bool:
        """If not, the call is blocked."""

    async def ask(self, question: Question) -> Answer | Wait: ...
