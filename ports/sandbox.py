"""The sandbox port: the only way that a model's command becomes a process."""

from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from typing import Protocol, TypeAlias

from ports.modes import Mode
from ports.values import Value

# If it returns something to await, no more is read until that is done.
OnOutput: TypeAlias = Callable[[bytes], Awaitable[None] | None]


class Profile(Value, frozen=True, omit_defaults=True):
    """What commands may have beyond the workspace. Paths are absolute, and need not exist."""

    readable: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    env: tuple[str, ...] = ()  # names of the daemon's variables
    git_writes: bool = False
    network: bool | tuple[str, ...] = False  # or the domains to reach through a proxy
    max_memory_mb: int | None = None
    max_processes: int | None = None


class Workspace(Value, frozen=True):
    """Where a turn works. Every path is absolute, has no symlink in it, and need not exist.

    Of the listed paths, the deepest one above a file decides. At equal depth, the strictest does.
    """

    root: str  # the turn's cwd
    writable: bool = True
    read_only: tuple[str, ...] = ()  # never written: .git, .agentd
    hidden: tuple[str, ...] = ()  # never seen: the journal, the socket, the config, credentials
    profile: Profile = Profile()


class Command(Value, frozen=True):
    argv: tuple[str, ...]
    workspace: Workspace
    env: Mapping[str, str]  # PATH and granted variables; only what the profile names is inherited
    timeout: float
    stdin: bytes = b""
    # Commands with the same name here reach one another's servers on loopback, and nobody else's.
    neighbourhood: str | None = None
    background: bool = False  # later commands of its neighbourhood may want to reach it
    on_listening: Callable[[], None] | None = None  # called once, soon after it first listens on a socket
    cwd: str | None = None  # by default, the workspace's root
    on_errors: OnOutput | None = None  # takes stderr, which is otherwise merged into the output
    feed: AsyncIterable[bytes] | None = None  # follows `stdin`, which stays open until this ends
    terminal: bool = False  # its stdout is a pseudo-terminal


class Exit(Value, frozen=True):
    code: int  # 128 + N after signal N
    timed_out: bool = False


class SandboxStatus(Value, frozen=True):
    kind: str  # what is in force: "bubblewrap", "landlock", "off", or "none" when commands are refused
    problem: str | None = None  # why commands are refused, and the fix
    problem_in_auto: str | None = None  # the same, for mode auto alone
    masks: bool = False  # it can hide and freeze files inside a writable workspace
    gaps: tuple[str, ...] = ()  # the promises that it cannot keep, each a sentence

    def problem_in(self, mode: Mode) -> str | None:
        return self.problem or (self.problem_in_auto if mode == "auto" else None)


class Sandbox(Protocol):
    async def status(self) -> SandboxStatus:
        """Probes once, then answers from memory."""

    async def run(self, command: Command, on_output: OnOutput) -> Exit:
        """Run to the end. No process outlives a timeout or a cancel.

        Raises OSError if the command cannot be started.
        """
