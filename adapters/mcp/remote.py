"""The SDK's streamable HTTP transport, with bounds, and with word of when the session is lost."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx2
from anyio import to_thread
from mcp.client.streamable_http import streamable_http_client

from adapters.common.bounded_body import BoundedBody
from adapters.common.proxies import bypasses_proxy
from adapters.mcp.launch import Launch
from adapters.mcp.mending import pruned
from adapters.mcp.wire import LARGEST_MESSAGE, Streams

_TIMEOUT = httpx2.Timeout(30, read=None)  # a start and a call have deadlines of their own
_FAREWELL = httpx2.Timeout(1)
# Each call holds a connection, and all turns share the client. The default would admit 100.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
_LISTS_TOOLS = re.compile(rb'\{[^{]*"method": ?"tools/list"')


class Remote:
    def __init__(self, launch: Launch, on_end: Callable[[str], None]) -> None:
        self._settings, self._on_end = launch.settings, on_end
        self.remarks = ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        async with (
            await to_thread.run_sync(self._client) as client,  # loading the certificates blocks
            streamable_http_client(
                self._settings.url or "",
                http_client=client,
                max_sse_event_size=LARGEST_MESSAGE,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def _client(self) -> httpx2.AsyncClient:
        headers = httpx2.Headers(self._settings.headers)
        headers["Accept-Encoding"] = "identity"
        is_direct = bypasses_proxy(self._settings.url or "")
        return httpx2.AsyncClient(
            headers=headers,
            timeout=_TIMEOUT,
            limits=_LIMITS,
            event_hooks={"request": [_hurry], "response": [self._inspect]},
            # Given a transport, it takes no proxy from the environment, but still its certificates.
            transport=httpx2.AsyncHTTPTransport(limits=_LIMITS) if is_direct else None,
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        if response.headers.get("content-encoding", "identity") != "identity":  # its size has no bound
            raise httpx2.DecodingError("it compressed its answer, though asked not to")
        is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        too_long = httpx2.ReadError(f"it sent a message of over {LARGEST_MESSAGE >> 20} MiB")
        if request.method == "POST" and _LISTS_TOOLS.match(await request.aread()):
            response.stream = _Pruned(BoundedBody(response, LARGEST_MESSAGE, too_long), by_line=is_events)
        elif not (is_events and response.is_success and request.method != "DELETE"):
            response.stream = BoundedBody(response, LARGEST_MESSAGE, too_long)
        if request.method != "POST":
            return
        hint = "; check its headers" if status in (401, 403) else ""
        self.remarks = f" (HTTP {status}{hint})" if status >= 400 else ""
        # The protocol says 404, but many servers say 400.
        if status in (400, 404) and "mcp-session-id" in request.headers:
            self._on_end("it no longer knows this session, so a new one is being started")


async def _hurry(request: httpx2.Request) -> None:
    if request.method == "DELETE":
        request.extensions["timeout"] = _FAREWELL.as_dict()


class _Pruned(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, *, by_line: bool) -> None:
        self._stream, self._by_line = stream, by_line

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._stream:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1 if self._by_line else 0
            if end:
                yield b"".join(map(pruned, bytes(held + chunk[:end]).splitlines(keepends=True)))
                held.clear()
            held += chunk[end:]
        yield pruned(bytes(held))

    async def aclose(self) -> None:
        await self._stream.aclose()
