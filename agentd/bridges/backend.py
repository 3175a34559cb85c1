"""A long-lived bridge's way to the service: the daemon if its socket answers, and otherwise this process."""

import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager

from agentd.cli.exits import Exit
from agentd.client import NoDaemon, _wire
from agentd.client._concurrent import AsyncClient
from agentd.client._wire import Json


class Backend(AsyncClient):
    def __init__(self, reconnect: float, private: Callable[[], socket.socket] | None = None) -> None:
        super().__init__(reconnect=reconnect)
        self._private = private
        self._has_connected = True  # so it waits for a daemon that is away, from the first call on

    @property
    def to_daemon(self) -> bool:
        return self._private is None

    def turn_items(self, method: str, params: Json) -> AsyncGenerator[Json, None]:
        """A turn's stream. Each connection's part begins with `joined`, which says that it is stored."""
        exchange = self._exchange(method, params)

        def joined() -> Json:
            return {"type": "joined", "late": method != "turn/start" or exchange.patience.is_running}

        return self._items(exchange, joined)

    async def _connect(self, timeout: float | None) -> socket.socket:
        return self._private() if self._private else await super()._connect(timeout)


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
