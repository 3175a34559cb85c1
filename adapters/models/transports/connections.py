"""The aiohttp session that each SDK is given to send through."""

import ssl

import aiohttp

from adapters.models.provider import Provider
from adapters.models.transports.base import (
    CONNECT_TIMEOUT,
    KEEP_ALIVE,
    MAX_CONNECTIONS,
)
from adapters.models.transports.network import proxy_url

BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError)


def open_session(
    provider: Provider, context: ssl.SSLContext, *middlewares: aiohttp.ClientMiddlewareType
) -> aiohttp.ClientSession:
    proxy = proxy_url(provider)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=MAX_CONNECTIONS, keepalive_timeout=KEEP_ALIVE, ssl=context),
        middlewares=middlewares,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT),
        proxy=proxy,
    )
