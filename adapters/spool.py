"""The spool port, which writes in batches. A call that ends quickly is never written."""

import hashlib
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio import to_thread

from ports.bell import Bell
from ports.errors import StorageError
from ports.spool import Tail, Tails


class BatchingSpool:
    def __init__(self, tails: Tails) -> None:
        self._tails = tails
        self._changes: dict[str, Tail | None] = {}  # None removes
        self._new: set[str] = set()  # calls whose first output came during this wait
        self._written: set[str] = set()
        self._changed = Bell()

    def keep(self, turn_id: str, call_id: str, text: str) -> None:
        if call_id not in self._changes and call_id not in self._written:
            self._new.add(call_id)
        self._changes[call_id] = Tail(turn_id, text)
        self._changed.ring()

    def forget(self, call_id: str) -> None:
        self._changes.pop(call_id, None)
        self._new.discard(call_id)
        if call_id in self._written:
            self._written.remove(call_id)
            self._changes[call_id] = None
            self._changed.ring()

    async def recall(self, call_id: str) -> str:
        self._written.add(call_id)
        if tail := self._changes.get(call_id):
            return tail.text
        return await to_thread.run_sync(self._tails.load, call_id)

    async def keep_flushing(self) -> None:
        while True:
            if not self._changes:
                await self._changed.wait()
            self._new.clear()
            await anyio.sleep(self._tails.delay)
            await self._write({one: tail for one, tail in self._changes.items() if one not in self._new})

    async def flush(self) -> None:
        await self._write(dict(self._changes))

    async def _write(self, changes: dict[str, Tail | None]) -> None:
        if not changes:
            return
        self._written.update(call_id for call_id, tail in changes.items() if tail)
        try:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._tails.apply, changes)
        except StorageError:  # the next round tries again, for the calls that still run
            changes = {call_id: None for call_id, tail in changes.items() if tail is None}
        for call_id, tail in changes.items():
            if self._changes.get(call_id) is tail:
                self._changes.pop(call_id, None)


class TailFiles:
    """One small file for each call."""

    delay = 0.1

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def apply(self, changes: Mapping[str, Tail | None]) -> None:
        for call_id, tail in changes.items():
            path = self._path(call_id)
            draft = path.with_suffix(".new")
            with suppress(OSError):  # it is only a help, and the disk may be full
                if tail is None:
                    draft.unlink(missing_ok=True)
                    path.unlink()
                else:
                    self._folder.mkdir(mode=0o700, exist_ok=True)
                    draft.write_text(tail.text, "utf-8", "replace")
                    os.replace(draft, path)

    def load(self, call_id: str) -> str:
        try:
            return self._path(call_id).read_text("utf-8", "replace")
        except OSError:
            return ""

    def _path(self, call_id: str) -> Path:
        return self._folder / hashlib.sha256(call_id.encode()).hexdigest()[:32]  # an import can hold any id


@asynccontextmanager
async def open_spool(folder: Path, shared: Tails | None = None) -> AsyncIterator[BatchingSpool]:
    spool = BatchingSpool(shared or TailFiles(folder))
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(spool.keep_flushing)
            yield spool
            tasks.cancel_scope.cancel()
    finally:
        await spool.flush()
