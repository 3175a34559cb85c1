"""The sandbox port: the only way that a model's command becomes a process."""

from collections.abc import Callable, Mapping
from typing import Protocol

from ports.values import Value


class Workspace(Value, frozen=True):
    """Where a turn works. Every path is absolute, has no symlink in it, and need not exist."""

    root: str  # the turn's cwd
    writable: bool = True
    read_only: tuple[str, ...] = ()  # inside root, yet never written: .git, .agentd
    hidden: tuple[str, ...] = ()  # never seen: the journal, the socket, the config, credentials


class Command(Value, frozen=True):
    argv: tuple[str, ...]
    workspace: Workspace
    env: Mapping[str, str]  # PATH and granted variables; nothing is inherited from the daemon
    timeout: float


class Exit(Value, frozen=True):
    code: int  # 128 + N after signal N
    timed_out: bool = False


class SandboxStatus(Value, frozen=True):
    kind: str  # what is in force: "bubblewrap", "off", or "none" when commands are refused
    problem: str | None = None  # why commands are refused, and the fix


class Sandbox(Protocol):
    async def status(self) -> SandboxStatus:
        """Probes once, then answers from memory."""

    async def run(self, command: Command, on_output: Callable[[bytes], None]) -> Exit:
        """Run to the end, with stdout and stderr merged. No process outlives a timeout or a cancel.

        Raises OSError if the command cannot be started.
        """
