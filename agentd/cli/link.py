"""A command's way to the service: the daemon if its socket answers, and otherwise this process."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from agentd import interpreter
from agentd.cli.exits import USAGE, Exit, in_this_process
from agentd.client import NoDaemon, _patience, _wire
from agentd.client._channel import Channel
from agentd.client._connection import Connection
from agentd.client._exchange import Exchange
from agentd.client._wire import Json


class Link(Connection):
    """Once it has reached a daemon, it only ever goes back to that socket."""

    def __init__(
        self, channel: Channel, reconnect: float = 0, until_idle: Callable[[], None] | None = None
    ) -> None:
        super().__init__(None, channel)
        self._reconnect = reconnect
        self.until_idle = until_idle  # only without a daemon

    @property
    def to_daemon(self) -> bool:
        return self.until_idle is None

    def exchange(self, method: str, **params: Any) -> Exchange:
        return Exchange(method, params, self._reconnect)

    def call(self, method: str, **params: Any) -> Json:
        return self.complete(self.exchange(method, **params))


@contextmanager
def open_link(
    *, standalone: bool = False, needs_daemon: str | None = None, reconnect: float = _patience.DEFAULT
) -> Iterator[Link]:
    """`needs_daemon` names the flag that only a daemon can honour."""
    connection = None
    try:
        connection = None if standalone else _wire.connect(None)
    except NoDaemon as absent:
        if needs_daemon:
            raise Exit(f"{needs_daemon} needs a daemon, but {absent}") from None
    except ConnectionError as error:  # a daemon may be there, so its policy is not stepped around
        fix = "shorten its file name in" if "too long" in str(error) else "check its permissions, and"
        raise Exit(f"{error}; {fix} AGENTD_SOCKET", USAGE) from None
    if connection:
        with closing(Link(Channel(connection), reconnect)) as link:
            yield link
        return
    interpreter.tune(as_daemon=False)
    from agentd.standalone import private_service

    with in_this_process(), private_service() as (connection, until_idle):
        yield Link(Channel(connection), until_idle=until_idle)
