"""An HTTP answer that is read only so far. This imports httpx2, so import it lazily."""

from collections.abc import AsyncIterator

import httpx2


class BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, most_bytes: int, too_long: Exception) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream, self._most_bytes, self._too_long = response.stream, most_bytes, too_long

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > self._most_bytes:
                raise self._too_long
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
