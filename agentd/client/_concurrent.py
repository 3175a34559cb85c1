"""The async client."""

import json
import os
import socket
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any

import anyio
from anyio import to_thread

from agentd.client import _wire
from agentd.client._exchange import Exchange
from agentd.client._methods import Methods
from agentd.client._wire import Disconnected, Json, RpcError, Unanswered


class AsyncClient(Methods[Coroutine[Any, Any, Json], AsyncGenerator[Json, None]]):
    """Each call has a connection of its own, so tasks can share a client, and it survives restarts."""

    async def call(self, method: str, **params: Any) -> Json:
        exchange = self._exchange(method, params)
        async with aclosing(await self._answered(exchange)):
            return exchange.answer

    async def run(self, prompt: str, cwd: str | os.PathLike[str] = ".", **options: Any) -> Json:
        """Start a turn and return its result."""
        return await self.wait((await self.start(prompt, cwd, **options))["turn_id"])

    def _stream(self, method: str, params: Json) -> AsyncGenerator[Json, None]:
        return self._items(self._exchange(method, params))

    async def _items(
        self, exchange: Exchange, opening: Callable[[], Json] | None = None
    ) -> AsyncGenerator[Json, None]:
        """`opening` makes an item to put first in each connection's part of the stream."""
        while True:
            channel = await self._answered(exchange)
            try:
                async with aclosing(channel):
                    if opening:
                        yield opening()
                    while True:
                        exchange.take_item(item := _wire.item_of(await channel.receive()))
                        yield item
                        if item["type"] == "result":
                            return
            except (ConnectionError, RpcError) as error:
                await anyio.sleep(exchange.pause_after(error))

    async def _answered(self, exchange: Exchange) -> "_Channel":
        """The channel on which the request got its answer."""
        while True:
            try:
                connection = await self._connect(exchange.patience.timeout)
                self._has_connected = True
                channel = _Channel(connection)
                try:
                    await _prepare(channel, exchange)
                    exchange.take_answer(await channel.call(*exchange.request()))
                except BaseException:
                    await channel.aclose()
                    raise
            except (ConnectionError, RpcError) as error:
                if not self._has_connected:
                    raise
                await anyio.sleep(exchange.pause_after(error))
            else:
                return channel

    async def _connect(self, timeout: float | None) -> socket.socket:
        return await to_thread.run_sync(_wire.connect, self._path, timeout)


async def _prepare(channel: "_Channel", exchange: Exchange) -> None:
    if timeout := exchange.patience.timeout:
        with anyio.move_on_after(timeout) as waiting:
            await channel.call("daemon/status", {})
        if waiting.cancelled_caught:
            raise Unanswered
    exchange.reached()
    if exchange.needs_lookup:
        try:
            await channel.call("turn/get", {"turn_id": exchange.turn_id})
        except RpcError as refusal:
            exchange.take_lookup(refusal)
        else:
            exchange.take_lookup(None)


class _Channel:
    """Not anyio's UNIXSocketStream, which prints a traceback if a wait is cancelled just as data comes."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._socket, self._buffer = connection, bytearray()

    async def call(self, method: str, params: Json) -> Json:
        unsent = memoryview(_wire.encode(method, params, request_id=1))
        with suppress(OSError):  # if the daemon has hung up, it may have said why
            while unsent:
                await anyio.wait_writable(self._socket)
                with suppress(BlockingIOError):
                    unsent = unsent[self._socket.send(unsent) :]
        return _wire.result_of(await self.receive())

    async def receive(self) -> Json:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            self._buffer += await self._chunk()
        message: Json = json.loads(self._buffer[:end])
        del self._buffer[: end + 1]
        return message

    async def aclose(self) -> None:
        self._socket.close()

    async def _chunk(self) -> bytes:
        while True:
            await anyio.wait_readable(self._socket)
            try:
                chunk = self._socket.recv(1 << 16)
            except BlockingIOError:
                continue
            except OSError:
                raise Disconnected from None
            if not chunk:
                raise Disconnected
            return chunk
