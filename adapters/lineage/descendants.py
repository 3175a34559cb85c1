"""The lineage port: agentd's own processes are its descendants."""

import math
import os
import resource
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio import to_thread

from adapters.lineage.ancestry import children, descends_from_us, has_children
from adapters.lineage.orphans import kill_orphans, reap_orphans, subreaper
from ports.lineage import Lineage

# A connection can wait to be accepted after the command that made it has ended.
QUIET_SECONDS = 5.0


class Descendants:
    def __init__(self, strangers: set[int]) -> None:
        self._strangers = strangers
        self._children_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._last_exit = -math.inf

    async def is_own(self, pid: int) -> bool:
        # At once, and not in a thread: a client may be about to exit.
        verdict = descends_from_us(pid, self._strangers)
        return await self._had_commands_lately() if verdict is None else verdict

    def note_exits(self) -> None:
        """The usage grows whenever a child is reaped, whoever does it."""
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        if usage != self._children_usage:
            self._children_usage, self._last_exit = usage, time.monotonic()

    async def _had_commands_lately(self) -> bool:
        """A process that cannot be traced is in doubt only if there was a command to start it."""
        if has_children() and not self._strangers:
            return True
        if self._strangers and await to_thread.run_sync(children) - self._strangers:
            return True
        self.note_exits()
        return time.monotonic() - self._last_exit < QUIET_SECONDS


@asynccontextmanager
async def open_lineage(*, adopt_orphans: bool) -> AsyncIterator[Lineage]:
    """With `adopt_orphans`, it takes SIGCHLD, so it needs the main thread."""
    if not adopt_orphans:
        yield Descendants(set())
        return
    strangers = await to_thread.run_sync(_inherited_children)
    lineage = Descendants(strangers)
    ring, rung = anyio.create_memory_object_stream[None](1)

    async def listen(signals: AsyncIterator[signal.Signals]) -> None:
        async for _ in signals:
            with suppress(anyio.WouldBlock):
                ring.send_nowait(None)

    async def reap() -> None:
        async for _ in rung:
            await reap_orphans(strangers)
            lineage.note_exits()

    with ring, rung, subreaper(), anyio.open_signal_receiver(signal.SIGCHLD) as signals:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(listen, signals)
                tasks.start_soon(reap)
                yield lineage
                tasks.cancel_scope.cancel()
        except BaseExceptionGroup as group:  # the block's own error must come out as it went in
            if len(group.exceptions) > 1:
                raise
            raise group.exceptions[0] from group.exceptions[0].__cause__
        finally:
            await kill_orphans(strangers)


def _inherited_children() -> set[int]:
    """A start script leaves us its own, as in `client & exec agentd serve`. No command is in our session."""
    inherited = set()
    for pid in children():
        with suppress(ProcessLookupError):
            if os.getsid(pid) == os.getsid(0):
                inherited.add(pid)
    return inherited
