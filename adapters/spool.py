"""The spool port, as one small file for each call. A call that ends quickly never reaches the disk."""

import hashlib
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio import to_thread

from ports.bell import Bell

_DELAY = 0.1


class FileSpool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._changes: dict[str, str | None] = {}  # None removes the file
        self._on_disk: set[str] = set()
        self._changed = Bell()

    def keep(self, call_id: str, text: str) -> None:
        self._changes[call_id] = text
        self._changed.ring()

    def forget(self, call_id: str) -> None:
        self._changes.pop(call_id, None)
        if call_id in self._on_disk:
            self._on_disk.remove(call_id)
            self._changes[call_id] = None
            self._changed.ring()

    async def recall(self, call_id: str) -> str:
        self._on_disk.add(call_id)
        try:
            return self._changes.get(call_id) or await anyio.Path(self._path(call_id)).read_text(
                "utf-8", "replace"
            )
        except OSError:
            return ""

    async def keep_flushing(self) -> None:
        while True:
            await self._changed.wait()
            await anyio.sleep(_DELAY)
            await self.flush()

    async def flush(self) -> None:
        changes, self._changes = self._changes, {}
        self._on_disk.update(call_id for call_id, text in changes.items() if text is not None)
        if changes:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._apply, changes)

    def _apply(self, changes: Mapping[str, str | None]) -> None:
        for call_id, text in changes.items():
            path = self._path(call_id)
            draft = path.with_suffix(".new")
            with suppress(OSError):  # it is only a help, and the disk may be full
                if text is None:
                    draft.unlink(missing_ok=True)
                    path.unlink()
                else:
                    self._folder.mkdir(mode=0o700, exist_ok=True)
                    draft.write_text(text, "utf-8", "replace")
                    os.replace(draft, path)

    def _path(self, call_id: str) -> Path:
        return self._folder / hashlib.sha256(call_id.encode()).hexdigest()[:32]  # an import can hold any id


@asynccontextmanager
async def open_spool(folder: Path) -> AsyncIterator[FileSpool]:
    spool = FileSpool(folder)
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(spool.keep_flushing)
            yield spool
            tasks.cancel_scope.cancel()
    finally:
        await spool.flush()
