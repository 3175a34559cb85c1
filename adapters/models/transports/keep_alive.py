"""Recovery from a pooled connection that the server had already closed.

llama.cpp closes after every stream without saying so, and any server may close an idle connection just
as it is picked. The request never reached the model then, so sending it again is still the one attempt.
"""

import time
from collections.abc import Callable, Mapping

from aiohttp import ClientResponse

from adapters.common.sdk_logs import hushed
from adapters.models.transcript import Body
from adapters.models.transports.base import Disconnected, Transport, refusal
from adapters.models.transports.connections import BROKEN

_AT_ONCE = 1.0  # a later break may have come after the server began work


class KeepAlive:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._pooled = 0  # an upper bound: the SDKs do not tell which connection a request got

    async def stream(
        self,
        model: str,
        body: Body,
        headers: Mapping[str, str],
        on_answer: Callable[[], None],
        on_chunk: Callable[[bytes], None],
    ) -> None:
        """Raises ModelError for a refusal, and Disconnected."""
        with hushed():
            response = await self._post(model, body, headers)
        body.clear()  # or each open stream would keep its request
        try:
            if not 200 <= response.status < 300:
                raise await refusal(response.status, response.headers, response.content.iter_any())
            on_answer()
            while chunk := await response.content.readany():
                on_chunk(chunk)
        except BROKEN as error:
            raise Disconnected(error) from None
        finally:
            response.release()
        self._pooled += 1

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _post(self, model: str, body: Body, headers: Mapping[str, str]) -> ClientResponse:
        maybe_stale = self._pooled > 0
        self._pooled -= maybe_stale
        started = time.monotonic()
        try:
            return await self._transport.post(model, body, headers)
        except Disconnected:
            if not maybe_stale or time.monotonic() - started > _AT_ONCE:
                raise
            return await self._transport.post(model, body, headers)
