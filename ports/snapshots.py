"""The snapshots port: a workspace's files as they were. And the `[snapshots]` table."""

from datetime import datetime
from typing import Literal, Protocol, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from ports.policy import Rules
from ports.tables import Table
from ports.values import Value

KEPT_ON = "the snapshot is on host "  # in a cluster, how the report of the hook that takes one begins


class SnapshotSettings(Table):
    enabled: bool = False
    exclude: tuple[str, ...] = ("node_modules/", ".venv/", "__pycache__/")  # as in a .gitignore
    max_file_mb: PositiveFloat = 10  # a larger file is left out
    max_files: PositiveInt = 50_000  # a workspace over this bound, or the next, gets no snapshot
    max_workspace_mb: PositiveFloat = 250
    max_count: PositiveInt = 200  # over this bound, or the next, the oldest are dropped
    max_total_mb: PositiveFloat = 1000

    @model_validator(mode="after")
    def _has_room_for_one(self) -> Self:
        if self.max_workspace_mb > self.max_total_mb:
            raise ValueError("max_workspace_mb is above max_total_mb; lower it too")
        return self


class Snapshot(Value, frozen=True):
    id: str  # of the turn, or of the rewind, before which it was taken
    session_id: str | None  # None for a rewind's
    cwd: str
    at: datetime
    problem: str | None = None  # why it cannot be restored


class Change(Value, frozen=True):
    path: str  # below the workspace, with any byte that is not text spelt out. A directory's ends in /
    action: Literal["create", "restore", "delete"]
    note: str = ""  # what the diff does not show
    diff: str = ""


class Exempt(Value, frozen=True):
    path: str
    reason: str


class Plan(Value, frozen=True):
    """What restoring a snapshot would do."""

    changes: tuple[Change, ...] = ()
    left: tuple[Exempt, ...] = ()  # these stay as they are, though they may have changed
    digest: str = ""  # of the changes, with each file's content before and after


class Restored(Value, frozen=True):
    rewind_id: str | None = None  # of the snapshot that undoes this; None if there was nothing to change
    changed: int = 0
    failed: tuple[Exempt, ...] = ()


class Snapshots(Protocol):
    """Every method raises StorageError. `rules` are those of a turn in the snapshot's directory."""

    async def find(self, snapshot_id: str) -> Snapshot | None: ...

    async def listing(self, cwd: str) -> list[Snapshot]:
        """Newest first."""

    async def has_written(self, turn_id: str, rules: Rules) -> bool:
        """Whether the turn, or a child in its directory, has made a call that could write there."""

    async def plan(self, snapshot_id: str, rules: Rules) -> Plan:
        """Raises Conflict if it cannot be restored."""

    async def restore(self, snapshot_id: str, rules: Rules, digest: str) -> Restored:
        """Raises Conflict, and changes nothing, unless that is still the plan's digest."""
