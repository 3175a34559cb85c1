"""The memory port: what an agent, or a project without one, knows from earlier sessions."""

import os
import re
from typing import Annotated, Protocol

from pydantic import AfterValidator, Field

from ports.agent_place import Place
from ports.scene import Scene
from ports.tables import Table

_SECRET_IN_URL = re.compile(r"https?://[^/]*@|://[^/@]*:[^/]*@", re.IGNORECASE)
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*"


def _remote(text: str) -> str:
    if _SECRET_IN_URL.search(text):
        raise ValueError("must hold no credentials; use an SSH key or a git credential helper")
    if not text.isprintable() or text.startswith(("-", ".")) or not (text.startswith("/") or ":" in text):
        raise ValueError("should be a git URL or an absolute path")
    return text


def _branch(text: str) -> str:
    if not re.fullmatch(f"{_NAME}(/{_NAME})*", text) or ".lock/" in text + "/":
        raise ValueError("should be the name of a git branch")
    return text


def _sync_names(names: dict[str, str]) -> dict[str, str]:
    for path, name in names.items():
        if not os.path.isabs(path) or "\0" in path or not re.fullmatch(_NAME, name):
            raise ValueError(f"{path!r} should be an absolute path, with a name of letters, digits, _ and -")
    return names


class MemorySettings(Table):
    enabled: bool = True
    max_bytes: int = Field(default=4 << 20, ge=4096, le=64 << 20)  # of one MEMORY.md
    remote: Annotated[str, AfterValidator(_remote)] | None = None  # turns git sync on
    branch: Annotated[str, AfterValidator(_branch)] = "main"
    sync_timeout: float = Field(default=10, gt=0)
    # For a project or a workspace whose path differs from one machine to the next.
    sync_names: Annotated[dict[str, str], AfterValidator(_sync_names)] = {}


class Memory(Protocol):
    async def recall(self, scene: Scene, room: int) -> str:
        """MEMORY.md, trimmed, in about `room` bytes at most. A fault is one of the scene's warnings."""

    async def add_summary(self, scene: Scene, summary: str, replacing: str | None) -> None:
        """Append it, or put it in place of the lines of that recalled text. Raises StorageError.

        Doing so twice changes nothing, since a crash may hide that it was done.
        """

    async def read(self, place: Place, trusted: bool) -> str:
        """An agent's whole MEMORY.md as it is on this machine, or "" if it has none. Raises UsageError."""
