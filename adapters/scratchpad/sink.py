"""A stream on its way to an entry. One that is small never reaches a thread or the disk."""

import anyio
import structlog
from anyio import to_thread

from adapters.scratchpad.entries import is_binary
from adapters.scratchpad.excerpt import excerpt, handle
from adapters.scratchpad.folder import CHUNK_BYTES
from adapters.scratchpad.keeper import Keeper, Writing, for_the_model
from ports.errors import StorageError, UsageError
from ports.scratchpad import Captured, Entry
from ports.values import well_formed

log = structlog.get_logger()

_MOST_ENDING_BYTES = 1 << 20  # of a stream that is too long for an entry; they wait in memory
_MARKER_BYTES = 64


class EntrySink:
    def __init__(self, keeper: Keeper, creator: str, room: int) -> None:
        self._keeper, self._creator, self._room = keeper, creator, max(room, 0)
        most = keeper.settings.max_entry_bytes
        self._most_ending = min(_MOST_ENDING_BYTES, most // 4)
        self._most_beginning = most - self._most_ending - _MARKER_BYTES
        self._total = 0
        self._head, self._tail = bytearray(), bytearray()  # for the model
        self._unwritten, self._ending = bytearray(), bytearray()  # for the entry
        self._draft: Writing | None = None
        self._problem: str | None = None

    async def write(self, chunk: bytes) -> None:
        for start in range(0, len(chunk), CHUNK_BYTES):
            self._take(chunk[start : start + CHUNK_BYTES])
            if len(self._unwritten) >= CHUNK_BYTES and self._total > self._room:
                # Its caller is cancelled whenever a process ends, and the chunk must not be lost then.
                with anyio.CancelScope(shield=True):
                    await to_thread.run_sync(self._flush)

    async def close(self) -> Captured:
        head = bytes(self._head)
        if self._total <= self._room and not is_binary(head):
            text = head.decode(errors="replace")
            if len(text.encode()) <= self._room:
                return Captured(text)
        try:
            return await to_thread.run_sync(self._conclude, head)
        finally:
            await self.discard()

    async def discard(self) -> None:
        if self._draft:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._release)

    @property
    def _cut(self) -> int:
        return max(0, self._total - self._most_beginning - self._most_ending)

    def _take(self, chunk: bytes) -> None:
        fitting = max(0, self._most_beginning - self._total)
        self._total += len(chunk)
        self._head += chunk[: self._room - len(self._head)]
        _keep_last(self._tail, chunk, self._room)
        self._unwritten += chunk[:fitting]
        _keep_last(self._ending, chunk[fitting:], self._most_ending)

    def _flush(self) -> None:
        data, self._unwritten = bytes(self._unwritten), bytearray()
        if self._problem is None:
            try:
                self._draft = self._draft or self._keeper.draft()
                self._draft.write(data)
            except (OSError, UsageError) as error:
                self._give_up(error)

    def _conclude(self, head: bytes) -> Captured:
        if self._cut:
            self._unwritten += b"\n[%d bytes cut here]\n" % self._cut
        self._unwritten += self._ending
        self._flush()
        if (entry := self._publish()) is None:
            notice = f"[The scratchpad could not keep this output: {self._problem}]"
        elif self._cut:
            notice = f"{handle(entry)}\n[Too large to keep whole: {self._cut} bytes cut from its middle.]"
        else:
            notice = handle(entry)
        text = excerpt(head, bytes(self._tail), self._total, notice, self._room, kept=entry is not None)
        return Captured(text, entry)

    def _publish(self) -> Entry | None:
        try:
            return self._draft.publish(self._creator) if self._draft else None
        except OSError as error:
            self._give_up(error)
            return None
        except StorageError as error:
            log.warning("cannot store a scratchpad entry", error=str(error))
            self._problem = for_the_model(error)
            return None
        finally:
            self._release()

    def _give_up(self, error: Exception) -> None:
        self._problem = well_formed(str(getattr(error, "strerror", None) or error))[:300]
        self._release()

    def _release(self) -> None:
        draft, self._draft = self._draft, None
        if draft:
            draft.close()


def _keep_last(kept: bytearray, chunk: bytes, most: int) -> None:
    kept += chunk[max(0, len(chunk) - most) :]
    del kept[: max(0, len(kept) - most)]
