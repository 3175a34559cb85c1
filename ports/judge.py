"""The judge port: a model that decides in a person's place."""

from typing import Literal, Protocol

from ports.approver import Question
from ports.usage import Usage
from ports.values import Value


class Judgement(Value, frozen=True):
    decision: Literal["approved", "rejected", "undecided"]
    reason: str
    usage: Usage | None = None


class Judge(Protocol):
    async def review(self, question: Question) -> Judgement: ...
