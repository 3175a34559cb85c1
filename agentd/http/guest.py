"""uvicorn as a guest in somebody else's loop, with bounds on what a connection can hold."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Protocol

import anyio
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

_LAST_ANSWERS = 3  # seconds for requests that are under way at a stop


class Bounds(Protocol):
    @property
    def max_connections(self) -> int: ...

    @property
    def io_timeout(self) -> float: ...


@asynccontextmanager
async def hosting(app: ASGIApp, listener: socket.socket, bounds: Callable[[], Bounds]) -> AsyncIterator[None]:
    """End the application's streams before leaving, or the stop waits for them."""
    config = uvicorn.Config(
        app,
        http=_bounded_connection(bounds),
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_LAST_ANSWERS,
    )
    server = _Server(config)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.serve_until_told, listener)
        try:
            yield
        finally:
            server.told.set()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.told = anyio.Event()

    async def serve_until_told(self, listener: socket.socket) -> None:
        with anyio.CancelScope(shield=True):
            await self.serve([listener])
            for connection in list(self.server_state.connections):
                connection.transport.abort()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they belong to the program

    async def main_loop(self) -> None:
        await self.told.wait()  # uvicorn's own wakes ten times a second


def _bounded_connection(bounds: Callable[[], Bounds]) -> type[H11Protocol]:
    class Connection(H11Protocol):
        """uvicorn alone waits for ever for a request's head, and for a client to read."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._restart_timer()
            if len(self.connections) > bounds().max_connections:
                transport.abort()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            if self._timer:
                self._timer.cancel()

        def on_response_complete(self) -> None:
            if self in self.connections:
                self._restart_timer()
            super().on_response_complete()

        def pause_writing(self) -> None:
            super().pause_writing()
            self._restart_timer()

        def _restart_timer(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = self.loop.call_later(bounds().io_timeout, self._drop_if_stalled)

        def _drop_if_stalled(self) -> None:
            if self.cycle is None or self.cycle.response_complete or self.flow.write_paused:
                self.transport.abort()

    return Connection
