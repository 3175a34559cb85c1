"""A command's way to the service: the daemon if its socket answers, and otherwise this process."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from agentd.cli.exits import USAGE, Exit, in_this_process
from agentd.client import NoDaemon, _wire
from agentd.client._channel import Channel
from agentd.client._wire import Json


class Link(NamedTuple):
    channel: Channel
    until_idle: Callable[[], None] | None = None  # only without a daemon

    @property
    def to_daemon(self) -> bool:
        return self.until_idle is None

    def call(self, method: str, **params: Any) -> Json:
        return self.channel.call(method, params)


@contextmanager
def open_link(*, standalone: bool = False, needs_daemon: str | None = None) -> Iterator[Link]:
    """`needs_daemon` names the flag that only a daemon can honour."""
    connection = None
    try:
        connection = None if standalone else _wire.connect(None)
    except NoDaemon as absent:
        if needs_daemon:
            raise Exit(f"{needs_daemon} needs a daemon, but {absent}") from None
    except ConnectionError as error:  # a daemon may be there, so its policy is not stepped around
        raise Exit(f"{error}; check the socket's permissions and AGENTD_SOCKET", USAGE) from None
    if connection:
        with closing(Channel(connection)) as channel:
            yield Link(channel)
        return
    from agentd.standalone import private_service

    with in_this_process(), private_service() as (connection, until_idle):
        yield Link(Channel(connection), until_idle)
