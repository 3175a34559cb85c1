"""The versions port: agent folders under git. And the `[agent_git]` table."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from pydantic import NonNegativeFloat, PositiveFloat

from ports.agent_place import Place
from ports.tables import Table
from ports.values import JsonObject, Value


class AgentGitSettings(Table):
    commit: bool = True  # for each event, in an agent folder that has a .git of its own
    max_file_mb: PositiveFloat = 32
    flush_timeout: NonNegativeFloat = 10  # seconds that an exit waits for commits
    push_timeout: PositiveFloat = 300


class Commit(Value, frozen=True):
    id: str
    parent: str | None
    at: datetime
    event: str  # the first line of its message
    caller: str | None = None  # these four are from its AGENT2AGENT line
    callers_revision: str | None = None
    trace_id: str | None = None
    turn_id: str | None = None
    added: tuple[JsonObject, ...] = ()  # to session.jsonl. Only the last, if there are many


class RepositoryState(Value, frozen=True):
    folder: str
    agent: str | None  # None for the root, here and below
    versioned: bool = False
    branch: str | None = None
    head: Commit | None = None
    problem: str | None = None


class WorkspaceManifest(Value, frozen=True):
    path: str
    commit: str | None  # the root's, if that has a repository
    agents: dict[str, str | None]


class Tagged(Value, frozen=True):
    agent: str | None
    tag: str
    created: bool  # otherwise it existed, and has not moved
    commit: str


class Pushed(Value, frozen=True):
    agent: str | None
    refs: tuple[str, ...] = ()  # as the remote names them
    skipped: str | None = None  # why


class Versions(Protocol):
    """All but `revision` raise UsageError, and StorageError if git or the disk fails."""

    async def revision(self, place: Place) -> str | None:
        """The commit that the folder is at, if it has a repository of its own. Never raises."""

    async def root_of(self, cwd: str) -> str: ...

    async def describe(self, where: Place | str) -> RepositoryState:
        """An agent's, or a root's. Describes a broken one too."""

    async def initialise(self, where: Place | str) -> bool:
        """False if it has a repository already, which is then left as it is."""

    async def snapshot(self, root: str, agents: Sequence[Place]) -> WorkspaceManifest: ...

    async def tag(self, root: str, agents: Sequence[Place], name: str) -> list[Tagged]: ...

    async def push(self, root: str, agents: Sequence[Place], remote: str, cwd: str) -> list[Pushed]:
        """Raises Conflict, before anything is sent, if a history holds a key."""

    async def commit(self, place: Place, revision: str) -> Commit:
        """By a name, or the start or the end of a hash. Raises NotFound."""

    async def newest_traced(self, place: Place, trace_id: str) -> Commit | None: ...
