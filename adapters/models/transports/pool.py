"""One client for each endpoint and its credentials, made when it is first needed."""

from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio
from msgspec import Struct, field

from adapters.common.lazy import import_off_loop
from adapters.models.provider import Provider
from ports.providers import Api

if TYPE_CHECKING:
    from adapters.models.transports.keep_alive import KeepAlive

MOST_CLIENTS = 32  # more stay open only while they are in use

_MODULES: dict[Api, str] = {
    "openai-chat": "adapters.models.transports.openai_sdk",
    "openai-responses": "adapters.models.transports.openai_sdk",
    "anthropic": "adapters.models.transports.anthropic_sdk",
    "gemini": "adapters.models.transports.google_sdk",
}


class _Client(Struct):
    transport: "KeepAlive | None" = None
    opening: anyio.Lock = field(default_factory=anyio.Lock)
    users: int = 0


class TransportPool:
    def __init__(self) -> None:
        self._clients: dict[Hashable, _Client] = {}  # the least recently used comes first

    @asynccontextmanager
    async def lent(self, provider: Provider) -> AsyncIterator["KeepAlive"]:
        key = (provider.name, provider.base_url, provider.key, *provider.settings.headers.items())
        client = self._clients[key] = self._clients.pop(key) if key in self._clients else _Client()
        client.users += 1
        try:
            if client.transport is None:
                async with client.opening:
                    if client.transport is None:
                        module = await import_off_loop(_MODULES[provider.api])
                        client.transport = await module.connect(provider)
            yield client.transport
        finally:
            client.users -= 1
            while len(self._clients) > MOST_CLIENTS and (idle := self._longest_idle()):
                await self._close(idle)

    async def aclose(self) -> None:
        while self._clients:
            await self._close(next(iter(self._clients)))

    def _longest_idle(self) -> Hashable:
        return next((key for key, client in self._clients.items() if not client.users), None)

    async def _close(self, key: Hashable) -> None:
        if transport := self._clients.pop(key).transport:
            with anyio.CancelScope(shield=True):
                await transport.aclose()
