"""One client for each provider, made when it is first needed."""

import importlib
import threading
from collections import defaultdict
from types import ModuleType

import anyio
import anyio.to_thread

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


# The SDKs share packages with circular imports, which two threads can catch half initialised.
_one_import_at_a_time = threading.Lock()


class TransportPool:
    def __init__(self) -> None:
        self._open: dict[str, Transport] = {}
        self._opening: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def get(self, provider: Provider) -> Transport:
        if provider.name not in self._open:
            async with self._opening[provider.name]:
                if provider.name not in self._open:
                    # An SDK takes seconds to import. That must hold up neither the loop nor a cancel.
                    module = await anyio.to_thread.run_sync(_load, provider.api, abandon_on_cancel=True)
                    self._open[provider.name] = KeepAlive(await module.connect(provider))
        return self._open[provider.name]

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            while self._open:
                await self._open.popitem()[1].aclose()


def _load(api: Api) -> ModuleType:
    with _one_import_at_a_time:
        return importlib.import_module(_MODULES[api])
