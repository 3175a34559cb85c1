"""The judge port: a model that decides in a person's place."""

from typing import Literal, Protocol

from ports.model_choice import ModelChoice
from ports.usage import Usage
from ports.values import JsonObject, Value


class Case(Value, frozen=True):
    """All that a judge may know. There is no tool output in it, and none of the agent's prose."""

    first_intent: str
    latest_intent: str
    tool: str
    arguments: JsonObject
    cwd: str
    reason: str = ""  # why the policy asks, which names all that an approval would grant
    paths: tuple[str, ...] = ()  # that the call would read or write, with symlinks resolved


class Judgement(Value, frozen=True):
    # "undecided" follows judge.on_error. What is "unreviewable" is never approved.
    decision: Literal["approved", "rejected", "undecided", "unreviewable"]
    reason: str
    usage: Usage | None = None


class Judge(Protocol):
    async def review(self, case: Case, model: ModelChoice) -> Judgement:
        """`model` is the session's, for a judge that has none of its own."""
