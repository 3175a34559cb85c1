"""One client for each provider, made when it is first needed."""

from collections import defaultdict

import anyio

from adapters.models.lazy import import_off_loop
from adapters.models.provider import Provider
from adapters.models.transports.base import Transport
from adapters.models.transports.keep_alive import KeepAlive
from ports.providers import Api

_MODULES: dict[Api, str] = {
    "openai-chat": "adapters.models.transports.openai_sdk",
    "openai-responses": "adapters.models.transports.openai_sdk",
    "anthropic": "adapters.models.transports.anthropic_sdk",
    "gemini": "adapters.models.transports.google_sdk",
}


class TransportPool:
    def __init__(self) -> None:
        self._open: dict[str, Transport] = {}
        self._opening: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def get(self, provider: Provider) -> Transport:
        if provider.name not in self._open:
            async with self._opening[provider.name]:
                if provider.name not in self._open:
                    module = await import_off_loop(_MODULES[provider.api])
                    self._open[provider.name] = KeepAlive(await module.connect(provider))
        return self._open[provider.name]

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            while self._open:
                await self._open.popitem()[1].aclose()
