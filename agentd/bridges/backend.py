"""A long-lived bridge's way to the service: the daemon if its socket answers, and otherwise this process."""

import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

import anyio
from anyio.abc import UNIXSocketStream

from agentd.cli.exits import Exit
from agentd.client import NoDaemon, RpcError, _wire
from agentd.client._concurrent import AsyncClient, _Channel
from agentd.client._exchange import Exchange
from agentd.client._wire import Json


class Backend(AsyncClient):
    def __init__(self, reconnect: float, private: Callable[[], socket.socket] | None = None) -> None:
        super().__init__(reconnect=reconnect)
        self.reconnect, self._private = reconnect, private
        self._has_connected = True  # so it waits for a daemon that is away, from the first call on

    @property
    def to_daemon(self) -> bool:
        return self._private is None

    async def turn_items(self, method: str, params: Json) -> AsyncGenerator[Json, None]:
        """A turn's stream. Each connection's part begins with `joined`, which says that it is stored."""
        exchange = self._exchange(method, params)
        late = method != "turn/start"
        while True:
            channel = await self._answered(exchange)
            try:
                async with aclosing(channel):
                    yield {"type": "joined", "late": late or exchange.patience.is_running}
                    late = True
                    while True:
                        exchange.take_item(item := _wire.item_of(await channel.receive()))
                        yield item
                        if item["type"] == "result":
                            return
            except (ConnectionError, RpcError) as error:
                await anyio.sleep(exchange.pause_after(error))

    async def _answered(self, exchange: Exchange) -> _Channel:
        if self._private is None:
            return await super()._answered(exchange)
        channel = _Channel(await UNIXSocketStream.from_socket(self._private()))
        try:
            exchange.take_answer(await channel.call(*exchange.request()))
        except BaseException:
            await channel.aclose()
            raise
        return channel


def daemon_answers() -> bool:
    try:
        _wire.connect(None).close()
    except NoDaemon:
        return False
    except ConnectionError as error:  # a daemon may be there, so its policy is not stepped around
        raise Exit(f"{error}; check its permissions, and AGENTD_SOCKET") from None
    return True


@asynccontextmanager
async def open_backend(to_daemon: bool, reconnect: float) -> AsyncIterator[Backend]:
    if to_daemon:
        yield Backend(reconnect)
        return
    from agentd.standalone import private_connections

    async with private_connections() as connect:
        yield Backend(0, connect)
