"""The executions that a daemon keeps. Whether one exists, and how far it is, is the journal's to say."""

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
from agentd.http.turns.execution import RefusedExecution, TurnExecution, result_of
from agentd.http.turns.files import Entry, Files
from agentd.http.turns.grants import NotOffered, turn_request
from agentd.http.wire import Checkpoint, Start
from agentd.service.histories import checked_history
from agentd.service.service import Service
from ports.bell import Bell
from ports.errors import Conflict, NotFound, StorageError, UsageError
from ports.values import new_id

log = structlog.get_logger()

_TIDY_INTERVAL = 600  # seconds
_RELEASE_WAIT = 1  # seconds for a turn that has just ended to let its session go


@asynccontextmanager
async def open_turn_executions(service: Service, home: Path) -> AsyncIterator["TurnExecutions"]:
    """Leaving the block ends no execution."""
    files = Files(home / "executions")
    with files.held():
        table = TurnExecutions(service, home, files)
        await table.recover()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(table.keep_deadlines)
            tasks.start_soon(table.keep_tidy)
            yield table
            tasks.cancel_scope.cancel()


class TurnExecutions:
    name = "agentd"

    def __init__(self, service: Service, home: Path, files: Files) -> None:
        self._service, self._home, self._files = service, home, files
        self._journal, self._clock = service.ports.journal, service.ports.clock
        self._kept: dict[str, TurnExecution | RefusedExecution] = {}  # oldest first
        self._unfinished: set[Entry] = set()
        self._discarded: list[Entry] = []  # their files are still to be removed
        self._begun, self._untidy, self._restoring = Bell(), Bell(), anyio.Lock()

    async def recover(self) -> None:
        for entry in await to_thread.run_sync(self._files.entries):
            if entry.refused or await self._journal.turn(entry.name):
                self._keep(entry)
            else:
                self._discard(entry)
        await self.active()

    async def find(self, execution_id: str) -> TurnExecution | RefusedExecution | None:
        found = self._kept.get(execution_id)
        if found and not found.entry.refused and await self._journal.turn(found.entry.name) is None:
            self._discard(found.entry)  # the operator, or the journal's retention, has deleted it
            return None
        return found

    async def active(self) -> int:
        for entry in list(self._unfinished):
            turn = await self._journal.turn(entry.name)
            if turn is None or result_of(turn):
                self._unfinished.discard(entry)
        return len(self._unfinished)

    async def make_room(self, limit: int) -> bool:
        for execution in list(self._kept.values()) if len(self._kept) >= limit else ():
            entry = execution.entry
            if entry not in self._unfinished and await self._evict(entry) and len(self._kept) < limit:
                break
        return len(self._kept) < limit

    async def begin(self, start: Start, fingerprint: str) -> None:
        settings, name, now = self._service.settings, new_id("execution"), self._clock.now()
        own = None if settings.http.cwd else os.path.join(settings.http.root(self._home), name)
        entry = Entry(start.execution_id, fingerprint, name, now, now + settings.http.timeout, own)
        try:
            restored = await to_thread.run_sync(self._files.restored, start.execution_id)
            await to_thread.run_sync(self._files.add, entry)
            try:
                request = await turn_request(start, entry, restored, settings, self._service.ports)
                await self._service.start(request)
            except UsageError as error:
                entry = await self._refuse(entry, error)
        except Exception:
            self._discard(entry)
            raise
        self._keep(entry)
        log.info("execution started", execution_id=start.execution_id, session_id=name)
        await to_thread.run_sync(self._files.inherit, entry)

    async def restore(self, execution_id: str, checkpoint: Checkpoint) -> None:
        history = await to_thread.run_sync(history_in, checkpoint)
        checked = msgspec.json.encode(await checked_history(history, self._service.ports.media))
        async with self._restoring:
            try:
                await to_thread.run_sync(self._files.restore, execution_id, checked)
            except StorageError as error:
                log.error("cannot store a checkpoint", error=str(error))
                raise UsageError("the checkpoint could not be stored; the daemon's log says why") from None

    async def keep_deadlines(self) -> None:
        while True:
            for entry in [entry for entry in self._unfinished if entry.deadline <= self._clock.now()]:
                with suppress(StorageError):  # it is tried again
                    with suppress(NotFound):
                        await self._service.cancel(entry.name)
                    await self.active()
            soonest = min((entry.deadline - self._clock.now() for entry in self._unfinished), default=60)
            await self._begun.wait(min(soonest, 60) if soonest > 0 else 1)

    async def keep_tidy(self) -> None:
        while True:
            with anyio.move_on_after(_TIDY_INTERVAL):
                while True:
                    await self._remove_discarded()
                    await self._untidy.wait()
            with suppress(StorageError):
                for execution_id in list(self._kept):
                    await self.find(execution_id)

    async def _remove_discarded(self) -> None:
        while self._discarded:
            try:
                await to_thread.run_sync(self._files.remove, self._discarded.pop(), abandon_on_cancel=True)
            except StorageError as error:  # its entry stays, so the next start of the daemon tries again
                log.error("cannot remove an execution's files", error=str(error))

    async def _refuse(self, entry: Entry, error: UsageError) -> Entry:
        log.warning("an execution was refused", execution_id=entry.execution_id, reason=str(error))
        reason = str(error) if isinstance(error, NotOffered) else "the daemon cannot run it; its log says why"
        await to_thread.run_sync(self._files.remove, entry)
        refused = replace(entry, own_directory=None, refused=reason)
        await to_thread.run_sync(self._files.add, refused)
        return refused

    async def _evict(self, entry: Entry) -> bool:
        """False while an operator has another turn under way in its session."""
        if entry.refused:
            await to_thread.run_sync(self._files.remove, entry)
        elif not await self._delete_session(entry.name):
            return False
        self._discard(entry)
        return True

    async def _delete_session(self, name: str) -> bool:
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

    def _keep(self, entry: Entry) -> None:
        if entry.refused:
            self._kept[entry.execution_id] = RefusedExecution(entry, self._files)
        else:
            self._kept[entry.execution_id] = TurnExecution(entry, self._service, self._files)
            self._unfinished.add(entry)
            self._begun.ring()

    def _discard(self, entry: Entry) -> None:
        if (kept := self._kept.get(entry.execution_id)) and kept.entry == entry:
            del self._kept[entry.execution_id]
        self._discarded.append(entry)
        self._untidy.ring()
