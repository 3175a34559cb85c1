"""The agents port: folders that define an agent."""

from collections.abc import Mapping
from typing import Literal, Protocol, TypeAlias

from ports.agent_place import Place
from ports.policy import Rules
from ports.values import Value

OPERATOR_PREFIX = "operator/"  # before a name, it passes over the workspace's agents


class CompactionStyle(Value, frozen=True):
    """COMPACT.md. What is None takes agentd's own."""

    instruction: str | None = None
    append_only: bool = True
    percent: float = 50  # of the history's tokens, at least, are summarised
    notice: str | None = None


class Agent(Value, frozen=True):
    """A folder as it was when a turn began. It holds secrets, and is never stored."""

    place: Place
    instructions: str  # AGENTS.md, with its includes
    trusted: bool = False
    env: Mapping[str, str] = {}  # its .env files, less the models' keys
    keys: tuple[str, ...] = ()  # the values of those
    commands: Mapping[str, str] = {}  # the real paths of the executables under tools/, by name
    compaction: CompactionStyle = CompactionStyle()
    warnings: tuple[str, ...] = ()  # what was left out, each with its file and line


# "changed": it was trusted, and a file that the trust covers is no longer the same.
AgentTrust: TypeAlias = Literal["operator", "trusted", "changed", "untrusted"]


class AgentSummary(Value, frozen=True):
    name: str
    folder: str
    trust: AgentTrust = "untrusted"
    model: str | None = None  # provider/model, as its runtime.json says
    problem: str | None = None  # one line, if it cannot run as it is


class AgentReport(Value, frozen=True):
    """An agent as a person would want it described. It names variables, and never holds their values."""

    place: Place
    trust: AgentTrust
    standing_session: str
    model: str | None = None
    endpoint: str | None = None  # only its scheme, host and port
    key_source: str | None = None
    context_window: int | None = None
    instruction_files: tuple[str, ...] = ()  # AGENTS.md, then what it includes
    instruction_bytes: int = 0
    variables: tuple[str, ...] = ()  # that its commands get
    commands: Mapping[str, str] = {}
    compaction: CompactionStyle = CompactionStyle()
    warnings: tuple[str, ...] = ()
    problem: str | None = None


class Agents(Protocol):
    """Every method raises UsageError."""

    async def find(self, name: str, cwd: str) -> Place | None:
        """In the workspace around `cwd`, or else among the operator's."""

    def operator_keys(self) -> list[str]:
        """The values of the keys that the operator's models may use. Does no I/O, and never raises."""

    async def names(self, cwd: str) -> list[str]: ...

    async def model_of(self, place: Place) -> str | None:
        """The name under which the model port serves its runtime.json, if it has one."""

    async def load(self, place: Place, rules: Rules) -> Agent: ...

    async def listing(self, cwd: str) -> list[AgentSummary]:
        """Every agent that `find` could name, broken or not, in name order."""

    async def inspect(self, place: Place, rules: Rules) -> AgentReport:
        """Describes a broken agent too."""

    async def create(self, name: str, cwd: str) -> Place:
        """In the workspace around `cwd`, which becomes one if there is none. Never overwrites."""

    async def trust(self, directory: str) -> bool:
        """False if that is no agent folder."""

    async def revoke(self, directory: str) -> bool:
        """Whether it had been trusted."""
