"""A command's way to the service: the daemon if its socket answers, and otherwise this process."""

import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from agentd import interpreter, places
from agentd.cli import terminal
from agentd.cli.exits import USAGE, Exit, in_this_process
from agentd.client import NoDaemon, RpcError, _patience, _wire
from agentd.client._channel import Channel
from agentd.client._connection import Connection
from agentd.client._exchange import Exchange
from agentd.client._wire import Json


class Link(Connection):
    """Once it has reached a daemon, it only ever goes back to that socket."""

    def __init__(
        self,
        connection: socket.socket,
        reconnect: float = 0,
        until_idle: Callable[[], None] | None = None,
        *,
        quiet: bool = False,
    ) -> None:
        super().__init__(None, Channel(connection, None if until_idle else self._note_silence))
        self._reconnect, self._quiet = reconnect, quiet
        self.until_idle = until_idle  # only without a daemon
        self.say: Callable[[str], None] = terminal.progress  # why it waits
        self.is_lost = False  # since it last heard from the daemon

    @property
    def to_daemon(self) -> bool:
        return self.until_idle is None

    def exchange(self, method: str, **params: Any) -> Exchange:
        return Exchange(method, params, self._reconnect)

    def call(self, method: str, **params: Any) -> Json:
        answer = self.complete(self.exchange(method, **params))
        self.is_lost = False
        return answer

    def note_outage(self, exchange: Exchange, error: ConnectionError | RpcError) -> None:
        if not self.is_lost:
            self._explain(f"{error}; trying again for up to {exchange.patience.seconds:g} s")
        self.is_lost = True

    def _note_silence(self) -> None:
        self._explain(f"waiting for a daemon to answer on {places.socket_path()}")

    def _explain(self, wait: str) -> None:
        if not self._quiet:
            log = f"journalctl {'' if places.socket_path() == places.SYSTEM_SOCKET else '--user '}-u agentd"
            self.say(f"agentd: {wait} (`agentd doctor` may say why, or under systemd `{log}`)")


@contextmanager
def open_link(
    *,
    standalone: bool = False,
    needs_daemon: str | None = None,
    reconnect: float = _patience.DEFAULT,
    quiet: bool = False,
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
        with closing(Link(connection, reconnect, quiet=quiet)) as link:
            yield link
        return
    interpreter.tune(as_daemon=False)
    from agentd.standalone import private_service

    with in_this_process(), private_service() as (connection, until_idle):
        yield Link(connection, until_idle=until_idle, quiet=quiet)
