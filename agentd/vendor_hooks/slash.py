"""Telling a slash command from a prompt that starts with a path."""

import re
from typing import NamedTuple

_COMMAND = re.compile(r"\s*/([^\W\d_]\w*+(?:[-:.]+\w+)*+)(?:\s+(.*))?", re.DOTALL)
_PATH = re.compile(
    r"bin|boot|dev|etc|home|lib|lib64|media|mnt|opt|proc|root|sbin|srv|sys|tmp|usr|var|Users"
    r"|.*\.(?:c|conf|csv|go|html|js|json|jsonl|log|md|pdf|png|py|rs|sh|toml|ts|txt|xml|ya?ml)"
)


class SlashCommand(NamedTuple):
    name: str
    arguments: str


def slash_command(prompt: str) -> SlashCommand | None:
    found = _COMMAND.fullmatch(prompt)
    if not found or _PATH.fullmatch(found[1]):
        return None
    return SlashCommand(found[1], (found[2] or "").strip())
