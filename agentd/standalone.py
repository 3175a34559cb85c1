"""The service inside a command's own process, for when no daemon answers.

It speaks the same protocol over a socket pair, so that a command has one code path.
"""

import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import anyio
from anyio.from_thread import start_blocking_portal

from agentd.config import load_settings
from agentd.container import open_service
from agentd.logs import configure_logs
from agentd.rpc.listener import serve_client
from agentd.settings import Settings


@contextmanager
def private_service() -> Iterator[tuple[socket.socket, Callable[[], None]]]:
    """The client's end, and a function that waits until this process has nothing left to run."""
    settings = _settings()
    ours, theirs = socket.socketpair()
    with (
        ours,
        theirs,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_service(settings)) as service,
    ):
        connection = portal.start_task_soon(serve_client, theirs, service)
        try:
            yield ours, partial(portal.call, service.until_idle)
        finally:
            ours.shutdown(socket.SHUT_RDWR)
            connection.result()


@asynccontextmanager
async def private_connections() -> AsyncIterator[Callable[[], socket.socket]]:
    """For a command that has an event loop and many requests at once: a function that connects."""
    async with open_service(_settings()) as service, anyio.create_task_group() as connections:

        def connect() -> socket.socket:
            ours, theirs = socket.socketpair()
            connections.start_soon(serve_client, theirs, service)
            return ours

        yield connect
        connections.cancel_scope.cancel()


def _settings() -> Settings:
    settings = load_settings()
    # The command's own progress is on stderr too, so the log keeps to what is wrong.
    is_asked_for = "level" in settings.log.model_fields_set
    configure_logs(settings.log.level if is_asked_for else "warning", beside_progress=not is_asked_for)
    return settings
