"""The approver port: who answers when the policy says "ask"."""

from typing import Protocol

from ports.messages import ToolCall
from ports.policy import Verdict
from ports.usage import Usage
from ports.values import Value


class Question(Value, frozen=True):
    session_id: str
    call: ToolCall
    reason: str  # why the policy asks
    first_intent: str  # the user's own words; never the model's, a tool's or a reminder's
    latest_intent: str


class Answer(Value, frozen=True):
    verdict: Verdict
    usage: Usage | None = None  # what deciding cost


class Approver(Protocol):
    def can_answer(self, session_id: str) -> bool:
        """If not, the calls that need approval are blocked."""

    async def ask(self, question: Question) -> Answer | None:
        """Answer now, or return None to park the turn until a decision reaches its inbox."""
