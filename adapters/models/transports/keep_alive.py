"""Recovery from a pooled connection that the server had already closed.

llama.cpp closes after every stream without saying so, and any server may close an idle connection just
as it is picked. The request never reached the model then, so sending it again is still the one attempt.
"""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from adapters.models.transports.base import Disconnected, Transport

_AT_ONCE = 1.0  # a later break may have come after the server began work


class KeepAlive:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._pooled = 0  # an upper bound: the SDKs do not tell which connection a request got

    @asynccontextmanager
    async def post(
        self, model: str, body: bytes, headers: Mapping[str, str]
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        maybe_stale = self._pooled > 0
        self._pooled -= maybe_stale
        started = time.monotonic()
        async with AsyncExitStack() as response:
            try:
                chunks = await response.enter_async_context(self._transport.post(model, body, headers))
            except Disconnected:
                if not maybe_stale or time.monotonic() - started > _AT_ONCE:
                    raise
                chunks = await response.enter_async_context(self._transport.post(model, body, headers))
            yield chunks
        self._pooled += 1

    async def aclose(self) -> None:
        await self._transport.aclose()
