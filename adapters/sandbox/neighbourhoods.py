"""What the commands of one neighbourhood share, while one of them runs in the background.

It is a descriptor and not a process, so it cannot outlive the daemon: a network namespace under
bubblewrap, and the table of their listening sockets under Landlock.
"""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio

from ports.sandbox import Command


class _Neighbourhood:
    def __init__(self) -> None:
        self.making = anyio.Lock()
        self.descriptor: int | None = None
        self.users = self.in_background = 0


class Neighbourhoods:
    def __init__(self, make: Callable[[], Awaitable[int]]) -> None:
        self._make = make
        self._open: dict[tuple[str, frozenset[str]], _Neighbourhood] = {}

    @asynccontextmanager
    async def enter(self, command: Command) -> AsyncIterator[int | None]:
        """None for a command that is on its own."""
        network = command.workspace.profile.network
        if command.neighbourhood is None or network is True:
            yield None
            return
        # With different lists of domains, one command could use the other's proxy.
        key = command.neighbourhood, frozenset(network or ())
        if key not in self._open and not command.background:
            yield None
            return
        shared = self._open.setdefault(key, _Neighbourhood())
        shared.users += 1
        shared.in_background += command.background
        try:
            async with shared.making:
                if shared.descriptor is None:
                    shared.descriptor = await self._make()
            yield shared.descriptor
        finally:
            shared.users -= 1
            shared.in_background -= command.background
            if command.background and not shared.in_background:
                del self._open[key]
            if not shared.users and shared.descriptor is not None:
                os.close(shared.descriptor)
