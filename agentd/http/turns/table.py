"""The executions of a journal. No front door has anything of one to itself, so any can serve it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import msgspec
import structlog
from anyio import to_thread
from msgspec.structs import replace

from agentd.http.turns.checkpoints import history_in
from agentd.http.turns.directories import Directories
from agentd.http.turns.execution import RefusedExecution, TurnExecution
from agentd.http.turns.grants import NotOffered, turn_request
from agentd.http.turns.records import Entry, Records, decoded_history
from agentd.http.wire import Checkpoint, Start
from agentd.service.histories import checked_history
from agentd.service.placement import pin_for
from agentd.service.service import Service
from ports.bell import Bell
from ports.errors import Conflict, NotFound, StorageError, UsageError
from ports.journal import Swap
from ports.values import new_id

log = structlog.get_logger()

_LOOK_AROUND = 60  # seconds between looks for what other front doors have left
_TIDY_INTERVAL = 600
_RELEASE_WAIT = 1  # seconds for a turn that has just ended to let its session go


@asynccontextmanager
async def open_turn_executions(service: Service, home: Path) -> AsyncIterator["TurnExecutions"]:
    """Leaving the block ends no execution."""
    table = TurnExecutions(service, home)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(table.keep_deadlines)
        tasks.start_soon(table.keep_sweeping)
        tasks.start_soon(table.keep_tidy)
        yield table
        tasks.cancel_scope.cancel()


class TurnExecutions:
    name = "agentd"

    def __init__(self, service: Service, home: Path) -> None:
        self._service, self._home = service, home
        self._journal, self._clock = service.ports.journal, service.ports.clock
        self._records, self._directories = Records(self._journal.shelf), Directories(self._journal.shelf)
        self._earliest: list[Entry] = []  # as last read, to spare each eviction a read of them all
        self._begun, self._littered = Bell(), Bell()

    async def find(self, execution_id: str) -> TurnExecution | RefusedExecution | None:
        entry = await self._records.entry(execution_id)
        if entry is None or not await self._stands(entry):
            return None
        if entry.refused:
            return RefusedExecution(entry, self._records)
        return TurnExecution(entry, self._service, self._records)

    async def active(self) -> int:
        return len(await self._records.deadlines())

    async def make_room(self, limit: int) -> bool:
        if await self._records.count() < limit or await self._evict_earliest(limit):
            return True
        self._earliest = await self._records.entries()
        return await self._evict_earliest(limit)

    async def begin(self, start: Start, fingerprint: str) -> bool:
        settings, name, now = self._service.settings, new_id("execution"), self._clock.now()
        own = host = None
        if not settings.http.cwd:
            root = settings.http.root(self._home)
            own = os.path.join(root, name)
            host = await pin_for(await to_thread.run_sync(os.path.realpath, root), None, settings.cluster)
        entry = Entry(start.execution_id, fingerprint, name, now, now + settings.http.timeout, own, host)
        restored = await self._records.restored(start.execution_id)
        try:
            await self._directories.make(entry)
            await self._start_turn(start, entry, restored)
        except Exception as error:
            with suppress(StorageError):  # then it goes later
                await self._directories.give_up(entry)
            self._littered.ring()
            if isinstance(error, Conflict):
                return False
            if isinstance(error, UsageError):
                return await self._refuse(entry, restored, error)
            raise
        log.info("execution started", execution_id=start.execution_id, session_id=name)
        self._begun.ring()
        return True

    async def restore(self, execution_id: str, checkpoint: Checkpoint) -> None:
        history = await to_thread.run_sync(history_in, checkpoint)
        checked = msgspec.json.encode(await checked_history(history, self._service.ports.media))
        try:
            await self._records.restore(execution_id, checked, self._clock.now())
        except StorageError as error:
            log.error("cannot store a checkpoint", error=str(error))
            raise UsageError("the checkpoint could not be stored; the daemon's log says why") from None

    async def keep_deadlines(self) -> None:
        """Every front door's, since the one that began an execution may be gone."""
        while True:
            pause = 1.0
            with suppress(StorageError):
                deadlines, now = await self._records.deadlines(), self._clock.now()
                for name in [name for name, deadline in deadlines.items() if deadline <= now]:
                    with suppress(NotFound, StorageError):  # it is tried again
                        await self._service.cancel(name)
                soonest = min(deadlines.values(), default=now + _LOOK_AROUND) - self._clock.now()
                pause = min(soonest if soonest > 0 else 1, self._look_around)
            await self._begun.wait(pause)

    async def keep_sweeping(self) -> None:
        while True:
            with suppress(StorageError):
                await self._directories.sweep(self._service.settings.cluster.host_name, self._clock.now())
            await self._littered.wait(self._look_around)

    async def keep_tidy(self) -> None:
        while True:
            with suppress(StorageError):
                for entry in await self._records.entries():
                    await self._stands(entry)
            await anyio.sleep(_TIDY_INTERVAL)

    @property
    def _look_around(self) -> float:
        """Often enough to learn of an execution before its deadline."""
        return min(_LOOK_AROUND, max(1, self._service.settings.http.timeout))

    async def _start_turn(self, start: Start, entry: Entry, restored: bytes | None) -> None:
        service = self._service
        request = await turn_request(
            start, entry, await decoded_history(restored), service.settings, service.ports
        )
        swaps = [*await self._adding(entry, restored), *self._directories.keeping(entry)]
        await service.start(request, swaps=swaps)

    async def _refuse(self, entry: Entry, restored: bytes | None, error: UsageError) -> bool:
        log.warning("an execution was refused", execution_id=entry.execution_id, reason=str(error))
        reason = str(error) if isinstance(error, NotOffered) else "the daemon cannot run it; its log says why"
        refused = replace(entry, own_directory=None, refused=reason)
        return await self._journal.shelf.swap_all(await self._adding(refused, restored))

    async def _adding(self, entry: Entry, restored: bytes | None) -> list[Swap]:
        http = self._service.settings.http
        most_kept = max(http.max_concurrent, http.max_retained)
        return await self._records.adding(entry, restored, http.max_concurrent, most_kept)

    async def _stands(self, entry: Entry) -> bool:
        """False if the operator, or the journal's retention, has deleted its session."""
        if entry.refused or await self._journal.turn(entry.name):
            return True
        with suppress(StorageError):  # it is tried again
            await self._discard(entry)
        return False

    async def _evict_earliest(self, limit: int) -> bool:
        unfinished = await self._records.deadlines()
        for entry in list(self._earliest):
            if entry.name not in unfinished and (entry.refused or await self._delete_session(entry.name)):
                await self._discard(entry)
                self._earliest.remove(entry)
                if await self._records.count() < limit:
                    return True
        return await self._records.count() < limit

    async def _delete_session(self, name: str) -> bool:
        """False while an operator has another turn under way in it."""
        give_up = anyio.current_time() + _RELEASE_WAIT
        while True:
            try:
                with suppress(NotFound):
                    await self._service.housekeeping.delete(name)
                return True
            except Conflict:
                if await self._journal.open_turns(name) or anyio.current_time() > give_up:
                    return False
                await anyio.sleep(0.01)

    async def _discard(self, entry: Entry) -> None:
        if swaps := await self._records.removing(entry):
            await self._journal.shelf.swap_all([*swaps, *self._directories.leaving(entry)])
            self._littered.ring()
