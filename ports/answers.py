"""The answer port: whether a turn's last reply has the form that was asked for."""

from typing import Any, Protocol

from ports.errors import AgentdError
from ports.values import JsonObject


class Mismatch(AgentdError):
    """The message tells the model what to correct."""


class AnswerReader(Protocol):
    async def check_schema(self, schema: JsonObject) -> None:
        """Raises UsageError if no answer could be checked against it."""

    async def read(self, text: str, schema: JsonObject) -> Any:
        """The JSON value in the text. Raises Mismatch."""
