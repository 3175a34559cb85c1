"""The scratchpad port: a directory for each agent, and a directory or blobs for a session with none."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog
from anyio import to_thread

from adapters.common.agent_files import own_file
from adapters.scratchpad import macros
from adapters.scratchpad.draft import WritableFolder
from adapters.scratchpad.entries import is_binary
from adapters.scratchpad.keeper import Keeper, for_the_model
from adapters.scratchpad.search import search
from adapters.scratchpad.sink import EntrySink
from adapters.scratchpad.slices import read_piece
from ports.agent_place import Place
from ports.blobs import Blobs
from ports.errors import NotFound, StorageError, UsageError
from ports.scratchpad import Captured, Entry, Listing, Matches, Piece, Query, ScratchpadSettings
from ports.tools import ToolError
from ports.values import well_formed

if TYPE_CHECKING:
    from adapters.scratchpad.shared import SharedEntries

log = structlog.get_logger()


class FileScratchpads:
    def __init__(self, home: Path, settings: ScratchpadSettings, blobs: Blobs | None = None) -> None:
        self._home, self._settings, self._blobs = home, settings, blobs

    def of(self, session_id: str, place: Place | None) -> "KeptScratchpad":
        if place:  # people and wackypub use these files too, and a turn runs only where its agent's state is
            return KeptScratchpad(WritableFolder(partial(_of_agent, place), self._settings, private=False))
        if self._blobs is None:
            return KeptScratchpad(self._folder(session_id))
        return KeptScratchpad(self._shared(self._blobs, session_id))

    async def forget(self, session_id: str) -> None:
        """Its blobs have gone with it."""
        await to_thread.run_sync(lambda: shutil.rmtree(self._of_session(session_id), ignore_errors=True))

    def copy_to(self, blobs: Blobs, session_id: str) -> int:
        """Its files' entries. Returns their number. Blocks."""
        from adapters.scratchpad.moving import copy_entries

        return copy_entries(self._folder(session_id), self._shared(blobs, session_id))

    def _folder(self, session_id: str) -> WritableFolder:
        return WritableFolder(partial(self._of_session, session_id), self._settings, private=True)

    def _shared(self, blobs: Blobs, session_id: str) -> "SharedEntries":
        from adapters.scratchpad.shared import SharedEntries

        return SharedEntries(blobs, session_id, self._settings, self._home)

    def _of_session(self, session_id: str) -> str:
        name = hashlib.sha256(session_id.encode()).hexdigest()[:32]  # an import can hold any id
        return os.path.realpath(self._home / "scratchpads" / name)


def _of_agent(place: Place) -> str:
    return own_file(place, os.path.join(place.state, "scratchpad"), trusted=False)


class KeptScratchpad:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._most_bytes = keeper, keeper.settings.max_entry_bytes

    def capture(self, creator: str, room: int) -> EntrySink:
        return EntrySink(self._keeper, creator, room)

    async def fit(self, creator: str, data: bytes, room: int) -> Captured:
        sink = self.capture(creator, room)
        try:
            await sink.write(data)
            return await sink.close()
        finally:
            await sink.discard()

    async def expand(self, text: str, most_bytes: int) -> str:
        return (await self._expand(text, most_bytes, as_input=False)).decode(errors="replace")

    async def expand_input(self, text: str) -> bytes:
        return await self._expand(text, self._most_bytes, as_input=True)

    async def create(self, creator: str, data: bytes) -> Entry:
        if len(data) > self._most_bytes:
            raise UsageError(
                f"An entry holds at most {self._most_bytes} bytes, a quarter of scratchpad.max_mb"
            )
        with _usage_errors():
            return await to_thread.run_sync(self._create, creator, data)

    async def read(
        self, entry_id: str, most_bytes: int, *, skip_lines: int = 0, num_lines: int = 0, skip_bytes: int = 0
    ) -> Piece:
        with _usage_errors():
            return await to_thread.run_sync(
                read_piece, self._keeper, entry_id, most_bytes, skip_lines, num_lines, skip_bytes
            )

    async def listing(self) -> Listing:
        with _usage_errors():
            entries = await to_thread.run_sync(self._keeper.entries)
        return Listing(tuple(entries), len(entries), self._keeper.settings.max_entries)

    async def search(self, entry_id: str, query: Query) -> Matches:
        with _usage_errors():
            return await search(self._keeper, entry_id, query)

    async def delete(self, entry_id: str) -> None:
        with _usage_errors():
            await to_thread.run_sync(self._keeper.delete, entry_id)

    async def _expand(self, text: str, most_bytes: int, as_input: bool) -> bytes:
        if macros.OPENER not in text:
            return text.encode()
        with tool_errors(), _usage_errors():
            expand = partial(macros.expand, as_input=as_input)
            return await to_thread.run_sync(expand, self._keeper, text.encode(), most_bytes)

    def _create(self, creator: str, data: bytes) -> Entry:
        if not is_binary(data):
            data = macros.expand(self._keeper, data, self._most_bytes)
        with closing(self._keeper.draft()) as draft:
            draft.write(data)
            return draft.publish(creator)


@contextmanager
def tool_errors() -> Iterator[None]:
    try:
        yield
    except (UsageError, NotFound) as error:
        raise ToolError(str(error)) from error
    except StorageError as error:
        log.warning("cannot use a scratchpad", error=str(error))
        raise ToolError(f"The scratchpad cannot be used: {for_the_model(error)}. Try again later.") from error


@contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(well_formed(f"The scratchpad cannot be used: {error.strerror or error}")) from error
