"""uvicorn as a guest in somebody else's loop, with bounds on what a connection can hold."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from agentd.http.addresses import is_loopback
from agentd.http.executions import Executions
from agentd.http.host import Host
from agentd.http.options import HostOptions
from agentd.http.routes import Routes
from ports.telemetry import Metrics

_LAST_ANSWERS = 3  # seconds for requests that are under way at a stop


@asynccontextmanager
async def serving(
    executions: Executions,
    listener: socket.socket,
    options: Callable[[], HostOptions],
    metrics: Callable[[], Metrics | None] = lambda: None,
) -> AsyncIterator[None]:
    """`options` and `metrics` are asked at each use, so they can change."""
    async with anyio.create_task_group() as adapter_calls:
        host = Host(executions, options, adapter_calls)
        config = uvicorn.Config(
            Routes(host, options, metrics, on_loopback=is_loopback(listener.getsockname()[0])),
            http=_bounded_connection(options),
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
                host.close_streams()
                server.told.set()
        adapter_calls.cancel_scope.cancel()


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


def _bounded_connection(options: Callable[[], HostOptions]) -> type[H11Protocol]:
    class Connection(H11Protocol):
        """uvicorn alone waits for ever for a request's head, and for a client to read."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._restart_timer()
            if len(self.connections) > options().max_connections:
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
            self._timer = self.loop.call_later(options().io_timeout, self._drop_if_stalled)

        def _drop_if_stalled(self) -> None:
            if self.cycle is None or self.cycle.response_complete or self.flow.write_paused:
                self.transport.abort()

    return Connection
