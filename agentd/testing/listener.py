"""An HTTP server on loopback, with a thread and an event loop of its own."""

import asyncio
import socket
import threading
from collections.abc import Callable

from aiohttp import web

from ports.errors import UsageError

_BACKLOG = 2048


class Listener:
    def __init__(self, app: web.Application, port: int) -> None:
        try:
            # Bound here, so that clients can connect before the thread is up.
            self._socket = socket.create_server(("127.0.0.1", port), backlog=_BACKLOG)
        except (OSError, OverflowError) as error:
            raise UsageError(f"cannot listen on port {port}: {error}; choose another, or 0") from None
        self.port: int = self._socket.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(app,), name="scripted-server", daemon=True)
        self._thread.start()

    def call_soon(self, callback: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(callback)

    def close(self) -> None:
        self.call_soon(self._closing.set)
        self._thread.join()

    def _run(self, app: web.Application) -> None:
        with self._socket, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(app))

    async def _serve(self, app: web.Application) -> None:
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        assert runner.server is not None
        site = web.SockSite(runner, self._socket, backlog=_BACKLOG)
        await site.start()
        await self._closing.wait()
        await site.stop()
        # Losing its connection cancels a handler, so nothing waits for a stalled or held stream.
        for connection in runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await runner.cleanup()
