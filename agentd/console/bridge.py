"""One HTTP exchange as one connection of the socket's protocol: lines in the body, lines in the answer."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import anyio
from anyio.abc import ByteStream
from starlette.types import Receive, Send

from agentd.console.guards import HEADERS
from agentd.rpc.connection import serve_connection
from agentd.rpc.peers import Peer
from agentd.service.service import Service

_KEEPALIVE = 15  # seconds between empty lines, by which a proxy and the page know that a stream lives
_STREAMED = {**HEADERS, "Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"}


class Streams:
    """The exchanges under way, so that a revocation, a reload or a stop can end them."""

    def __init__(self) -> None:
        self._open: dict[anyio.CancelScope, str] = {}
        self._closed = False

    @contextmanager
    def held(self, login_id: str, seconds: float) -> Iterator[None]:
        with anyio.move_on_after(0 if self._closed else seconds) as scope:
            self._open[scope] = login_id
            try:
                yield
            finally:
                del self._open[scope]

    def end(self, login_ids: Collection[str] | None = None) -> None:
        for scope, login_id in self._open.items():
            if login_ids is None or login_id in login_ids:
                scope.cancel()

    def close(self) -> None:
        self._closed = True
        self.end()


async def begin(send: Send) -> None:
    headers = [(name.lower().encode(), value.encode()) for name, value in _STREAMED.items()]
    await send({"type": "http.response.start", "status": 200, "headers": headers})


async def relay(body: bytes, receive: Receive, send: Send, service: Service, peer: Peer) -> None:
    """Returns when every request is answered and no stream is left, or the browser has gone."""
    stream = _Exchange(body, send)

    async def keep_alive() -> None:
        while True:
            await anyio.sleep(_KEEPALIVE)
            await stream.send(b"\n")

    async def end_on_hangup() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(keep_alive)
        tasks.start_soon(end_on_hangup)
        await serve_connection(stream, service, peer)
        tasks.cancel_scope.cancel()


class _Exchange(ByteStream):
    def __init__(self, body: bytes, send: Send) -> None:
        self._unread, self._send = memoryview(body), send

    async def receive(self, max_bytes: int = 65536) -> bytes:
        await anyio.lowlevel.checkpoint()
        chunk, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        if not chunk:
            raise anyio.EndOfStream
        return bytes(chunk)

    async def send(self, item: bytes) -> None:
        await anyio.lowlevel.checkpoint()  # the server's send yields only to a browser that lags
        await self._send({"type": "http.response.body", "body": item, "more_body": True})

    async def send_eof(self) -> None:
        pass

    async def aclose(self) -> None:
        pass
