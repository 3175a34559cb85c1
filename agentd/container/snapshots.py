"""Wires snapshots of workspaces. While they are off, nothing is loaded until someone asks for one."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import structlog

from agentd.settings import Settings
from ports.errors import StorageError
from ports.events import TurnEnded
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.policy import Rules
from ports.records import Record
from ports.snapshots import Plan, Restored, Snapshot, SnapshotSettings

if TYPE_CHECKING:
    from adapters.snapshots.store import Store
    from adapters.snapshots.taker import Taker

log = structlog.get_logger()


class WorkspaceSnapshots:
    def __init__(self, journal: Journal, home: Path) -> None:
        self._journal, self._folder = journal, home / "snapshots"
        self._settings, self._unasking = SnapshotSettings(), frozenset[str]()
        self._taker: Taker | None = None

    def configure(self, settings: Settings) -> None:
        self._settings, self._taker = settings.snapshots, None
        self._unasking = frozenset(name for name, one in settings.vendors.items() if one.tools == "native")
        if self._settings.enabled:
            from adapters.snapshots.taker import Taker

            self._taker = Taker(self._journal, self._store(), self._unasking, settings.cluster.member_host)

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        return self._taker.hooks_at(moment) if self._taker else ()

    def observe(self, session_id: str, record: Record) -> None:
        """For every stored event."""
        if self._taker and record.type == TurnEnded.type:
            self._taker.forget(record.event.turn_id)

    async def forget(self, session_id: str) -> None:
        try:
            if await anyio.Path(self._folder).exists():
                await self._store().forget(session_id)
        except StorageError as error:
            log.error("cannot delete a session's snapshots", session_id=session_id, error=str(error))

    async def find(self, snapshot_id: str) -> Snapshot | None:
        return await self._store().find(snapshot_id)

    async def listing(self, cwd: str) -> list[Snapshot]:
        return await self._store().listing(cwd)

    async def has_written(self, turn_id: str, rules: Rules) -> bool:
        from adapters.snapshots.writers import has_written

        return await has_written(self._journal, turn_id, rules, self._unasking)

    async def plan(self, snapshot_id: str, rules: Rules) -> Plan:
        return await self._store().plan(snapshot_id, rules)

    async def restore(self, snapshot_id: str, rules: Rules, digest: str) -> Restored:
        return await self._store().restore(snapshot_id, rules, digest)

    def _store(self) -> "Store":
        from adapters.snapshots.store import Store

        return Store(self._folder, self._settings)


@asynccontextmanager
async def open_snapshots(journal: Journal, home: Path) -> AsyncIterator[WorkspaceSnapshots]:
    yield WorkspaceSnapshots(journal, home)
