"""The prompt port: the system prompt that a turn starts with."""

from collections.abc import Sequence
from typing import Protocol

from ports.scene import Scene
from ports.values import Value


class Section(Value, frozen=True):
    name: str
    text: str


class Prompter(Protocol):
    async def sections(self, scene: Scene) -> Sequence[Section]:
        """Must hold nothing volatile: any change starts a new prefix and empties provider caches."""
