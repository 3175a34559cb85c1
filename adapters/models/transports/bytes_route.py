"""The OpenAI and Anthropic SDKs are alike: `post` takes encoded bytes, and they take an HTTP client."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, cast

import aiohttp
import anyio
import httpx2
from yarl import URL

from adapters.models.provider import Provider
from adapters.models.transcript import Body
from adapters.models.transports.base import Disconnected
from adapters.models.transports.connections import BROKEN, open_session, payload_of
from adapters.models.transports.network import ssl_context

_NO_BODY = httpx2.ByteStream(b"")
_parsed = lru_cache(64)(httpx2.URL)


class _Relay(httpx2.AsyncClient):
    """Hands the SDK's request straight to aiohttp, and the response back unread, whatever its status.

    httpx2's cookies, authentication, redirects and stream wrappers cost as much as the exchange itself.
    """

    def __init__(self, session: aiohttp.ClientSession) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        self._session = session

    def build_request(self, method: str, url: httpx2.URL | str, **parts: Any) -> httpx2.Request:
        return httpx2.Request(method, _parsed(url), stream=_NO_BODY, extensions={"url": str(url), **parts})

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        parts = request.extensions
        response = await self._session.post(
            URL(parts["url"], encoded=True),
            headers=parts["headers"],
            data=payload_of(parts["content"]),
            allow_redirects=False,  # a redirect could take the key and the conversation elsewhere
        )
        return httpx2.Response(200, request=request, stream=_NO_BODY, extensions={"unread": response})

    async def aclose(self) -> None:
        await self._session.close()


class BytesRoute:
    def __init__(
        self, provider: Provider, sdk: Any, client: Any, path: str, headers: Mapping[str, str]
    ) -> None:
        self._client = client
        # Whole, or the SDK would join and parse it for each request.
        self._url = str(client.base_url).rstrip("/") + (
            f"{path}?{provider.query}" if provider.query else path
        )
        self._errors = (sdk.APIError, httpx2.InvalidURL, *BROKEN, OSError, UnicodeError)
        # The SDK's defaults include whatever organisation and custom headers the environment names.
        unwanted = ["authorization", *(() if provider.ambient else client.default_headers)]
        self._headers = {name: sdk.omit for name in unwanted if name.lower() not in headers} | dict(headers)
        if "user-agent" not in headers:
            self._headers.pop("User-Agent", None)
            self._headers["User-Agent"] = client.user_agent

    async def post(self, model: str, body: Body, headers: Mapping[str, str]) -> aiohttp.ClientResponse:
        try:
            response = await self._client.post(
                self._url,
                content=body,
                cast_to=httpx2.Response,
                stream=True,
                options={"headers": {**self._headers, **headers}},
            )
        except self._errors as error:
            raise Disconnected(error) from None
        # Its objects refer to one another, so they would keep the body until the next collection.
        response.request.extensions = {}
        return cast(aiohttp.ClientResponse, response.extensions.pop("unread"))

    async def aclose(self) -> None:
        await self._client.close()


async def open_route(
    provider: Provider, sdk: Any, client_class: Any, path: str, headers: Mapping[str, str], **extra: Any
) -> BytesRoute:
    session = open_session(provider, await anyio.to_thread.run_sync(ssl_context, provider))
    make_client = partial(
        client_class,
        api_key=provider.key or "unused",  # given none, the SDK would look for the operator's
        base_url=provider.address,
        http_client=_Relay(session),
        max_retries=0,
        timeout=None,
        **extra,
    )
    try:
        return BytesRoute(provider, sdk, await anyio.to_thread.run_sync(make_client), path, headers)
    except BaseException:
        with anyio.CancelScope(shield=True):
            await session.close()
        raise
