"""Undoing what a command does to the definitions of agents, however it ends."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
import structlog
from anyio import to_thread

from adapters.common.agent_snapshot import take
from adapters.common.agent_watches import Watches, undo_changes
from adapters.common.streams import PATIENCE_SECONDS, deliver
from ports.policy import WatchedWorkspace
from ports.sandbox import Command, OnOutput

log = structlog.get_logger()

_MOST_NOTES = 5


@asynccontextmanager
async def watched(command: Command, on_output: OnOutput, home: Path | None, name: str) -> AsyncIterator[None]:
    """No process of the command may be left when this ends."""
    workspace = command.workspace
    writable = {*workspace.profile.writable, *([workspace.root] if workspace.writable else ())}
    if not isinstance(workspace, WatchedWorkspace) or writable.isdisjoint(workspace.watch.writable):
        yield
        return
    end: Callable[[], list[str]]
    if home is None:
        end = partial(undo_changes, await to_thread.run_sync(take, workspace.watch))
    else:
        await to_thread.run_sync(Watches(home).begin, name, workspace.watch)
        end = partial(Watches(home).end, name)
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            if notes := logged(await to_thread.run_sync(end)):
                if len(notes) > _MOST_NOTES:
                    notes[_MOST_NOTES:] = [f"has logged {len(notes) - _MOST_NOTES} more such changes"]
                text = "".join(f"\n[agentd {note}]" for note in notes) + "\n"
                with anyio.move_on_after(PATIENCE_SECONDS):
                    await deliver(command.on_errors or on_output, text.encode())


def logged(notes: list[str]) -> list[str]:
    for note in notes:
        log.warning("an agent's definition changed during a command", agentd=note)
    return notes
