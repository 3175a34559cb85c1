"""The aiohttp session that each SDK is given to send through."""

import ssl
from typing import Any

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from aiohttp.connector import Connection

from adapters.models.provider import Provider
from adapters.models.transcript import Body
from adapters.models.transports.network import proxy_url

BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError)

_CONNECT_TIMEOUT = 30.0
_KEEP_ALIVE = 60.0  # long enough to outlast most tool calls


class _Connector(aiohttp.TCPConnector):
    """The timeout is set here because google-genai replaces the session's with one that has no limit."""

    async def connect(self, req: aiohttp.ClientRequest, traces: Any, timeout: Any) -> Connection:
        return await super().connect(req, traces, aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT))


def open_session(
    provider: Provider, context: ssl.SSLContext, *middlewares: aiohttp.ClientMiddlewareType
) -> aiohttp.ClientSession:
    proxy = proxy_url(provider)
    return aiohttp.ClientSession(
        # The caps on turns and requests bound these. A wait in the pool would pass for a silent server.
        connector=_Connector(limit=0, keepalive_timeout=_KEEP_ALIVE, ssl=context),
        middlewares=middlewares,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),  # the exchange has deadlines of its own
        proxy=proxy,
    )


class _Pieces(aiohttp.Payload):
    _autoclose = True

    def __init__(self, pieces: Body) -> None:
        super().__init__(None)
        self._pieces, self._size = tuple(pieces), sum(map(len, pieces))

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return b"".join(self._pieces).decode(encoding, errors)

    async def write(self, writer: AbstractStreamWriter) -> None:
        for piece in self._pieces:
            await writer.write(piece)


def payload_of(body: Body) -> bytes | aiohttp.Payload:
    return body[0] if len(body) == 1 else _Pieces(body)
