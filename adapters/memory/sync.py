"""Keeping memory files in step with the operator's git remote.

The file on this machine is the truth. Each sync merges the remote's into it and pushes the result, so
whatever one could not deliver goes with the next.
"""

import hashlib
import math
import os
import random
from pathlib import Path

import anyio
from anyio import to_thread

from adapters.common.locks import locked
from adapters.common.text_files import decode_text
from adapters.memory.file import MemoryFile
from adapters.memory.git import Repository
from adapters.memory.merge import merged
from ports.errors import StorageError, UsageError
from ports.files import replace_file

_REST_SECONDS = 60  # after a timeout, so that a silent remote does not hold up every turn


class GitSync:
    def __init__(self, home: Path, remote: str, branch: str, timeout: float) -> None:
        self._folder = home / "memory" / "sync" / _digest(f"{remote}\n{branch}")
        self._repository = Repository(self._folder, remote, branch)
        self._timeout = timeout
        self._fetched_at = self._silent_at = -math.inf

    async def sync(self, file: MemoryFile) -> str | None:
        """Gives a warning if it could not."""
        try:
            await self._take_turn(file)
        except (StorageError, UsageError, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            return f"Memory was not synced ({reason}). It is kept on this machine, and synced later."
        return None

    def before_change(self, file: MemoryFile) -> None:
        """A missing file that is written anew has not had everything else deleted from it. This blocks."""
        if not os.path.exists(file.path):
            self._base_path(file).unlink(missing_ok=True)

    async def _take_turn(self, file: MemoryFile) -> None:
        asked_at = anyio.current_time()
        async with locked(self._folder, self._timeout):
            if anyio.current_time() > self._silent_at + _REST_SECONDS:
                with anyio.move_on_after(self._timeout):
                    if self._fetched_at <= asked_at:  # turns that start together share one fetch
                        await self._fetch()
                    return await self._exchange(file)
                self._silent_at = anyio.current_time()
        raise StorageError(f"the remote did not answer within {self._timeout:g} s")

    async def _fetch(self) -> None:
        started = anyio.current_time()
        await self._repository.fetch()
        self._fetched_at = started

    async def _exchange(self, file: MemoryFile) -> None:
        repository = self._repository
        while True:
            tip = await repository.tip()
            content = await repository.content(tip, file.key, file.most_bytes) if tip else None
            theirs = None if content is None else decode_text(content, f"the remote's {file.key}")
            ours = await self._merge(file, theirs)
            if ours == (theirs or ""):
                return
            commit = await repository.commit(tip, file.key, ours.encode())
            try:
                await repository.push(commit)
            except StorageError:
                await anyio.sleep(random.uniform(0, 0.1))
                await self._fetch()
                if await repository.tip() == tip:  # nobody else got there first
                    raise
            else:
                with anyio.CancelScope(shield=True):
                    await to_thread.run_sync(self._set_base, file, ours)
                return

    async def _merge(self, file: MemoryFile, theirs: str | None) -> str:
        """A side where the file is missing gets it back, as in a fresh clone. An emptied file is a change."""

        def join(ours: str) -> str:
            return merged(self._base(file) if os.path.exists(file.path) else "", ours, theirs or "")

        ours = await (file.read() if theirs is None else file.change(join))
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(self._set_base, file, theirs or "")
        return ours

    def _base(self, file: MemoryFile) -> str:
        """What the remote held when this file last took it in."""
        try:
            return self._base_path(file).read_bytes().decode()
        except FileNotFoundError:
            return ""

    def _set_base(self, file: MemoryFile, text: str) -> None:
        if self._base(file) != text:
            replace_file(self._base_path(file), text.encode(), draft_name="base.tmp")

    def _base_path(self, file: MemoryFile) -> Path:
        return self._folder / f"base-{_digest(file.key + file.path)}"


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
