"""What a worker does for the processes and files that it holds, while their sessions go on elsewhere."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio
import msgspec
import structlog

from agentd.container.lasting import DELETED, Lasting
from agentd.service.setup import Setup
from ports.errors import AgentdError, NotFound, StorageError

log = structlog.get_logger()

_INTERVAL = 1.0  # seconds. With no job, CLI or worktree here, a round asks the journal nothing
_QUEUED_DELETIONS = 4096


async def keep_tending(lasting: Lasting, setup: Callable[[], Setup]) -> None:
    assert lasting.member is not None
    membership = lasting.member.membership

    async def has_moved(session_id: str) -> bool:
        return await membership.last_worker(session_id) not in (None, membership.name)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_repeat, partial(lasting.background.tend, has_moved))
        tasks.start_soon(_repeat, partial(lasting.vendors.tend, lasting.journal, has_moved))
        tasks.start_soon(_repeat, lambda: setup().worktrees.conclude_ended())
        await _forget_the_deleted(lasting)


async def _repeat(chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await anyio.sleep(_INTERVAL)
        await _attempt(chore)


async def _forget_the_deleted(lasting: Lasting) -> None:
    assert lasting.member is not None
    send, receive = anyio.create_memory_object_stream[str](_QUEUED_DELETIONS)

    def hear(message: bytes) -> None:
        with suppress(anyio.WouldBlock, anyio.ClosedResourceError):
            send.send_nowait(msgspec.json.decode(message, type=str))

    async def forget(session_id: str) -> None:
        try:
            await lasting.journal.session(session_id)  # its id may be in use again
        except NotFound:
            await lasting.forget_here(session_id)

    with send, receive:
        lasting.member.relay.listen(DELETED, hear)
        async for session_id in receive:
            await _attempt(partial(forget, session_id))


async def _attempt(chore: Callable[[], Awaitable[None]]) -> None:
    try:
        with suppress(StorageError):  # whoever needs the journal meets the same error, and reports it
            await chore()
    except Exception as error:  # it must not take the worker's turns with it
        trace = None if isinstance(error, AgentdError | OSError) else error
        log.error("cannot tidy up after a session", error=str(error), exc_info=trace)
