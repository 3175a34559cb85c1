"""The prompt port: the system prompt that a turn starts with."""

from typing import Protocol

from ports.policy import Rules


class Prompter(Protocol):
    async def system_prompt(self, rules: Rules) -> str:
        """Must hold nothing volatile: any change starts a new prefix and empties provider caches."""
