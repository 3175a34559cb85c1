"""The OpenAI and Anthropic SDKs are alike: `post` takes encoded bytes and can return the raw response."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import anyio
import httpx2

from adapters.models.provider import Provider
from adapters.models.transports.base import (
    CONNECT_TIMEOUT,
    KEEP_ALIVE,
    MAX_CONNECTIONS,
    Disconnected,
    refusal,
)
from adapters.models.transports.network import proxy_url, ssl_context
from ports.model import ModelError

_BROKEN = (httpx2.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)


class BytesRoute:
    def __init__(
        self,
        provider: Provider,
        sdk: Any,
        client_class: Any,
        path: str,
        headers: Mapping[str, str],
        **extra: Any,
    ) -> None:
        """Reads files, so call it from a worker thread."""
        http_client = sdk.DefaultAioHttpClient(
            verify=ssl_context(provider),
            proxy=proxy_url(provider),
            trust_env=False,
            follow_redirects=False,  # a redirect could take the key and the conversation elsewhere
            limits=httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=KEEP_ALIVE),
            event_hooks={"response": [_raise_refusal]},
        )
        self._client = client_class(
            api_key=provider.key or "unused",  # given none, the SDK would look for the operator's
            base_url=provider.address,
            http_client=http_client,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT),
            **extra,
        )
        self._path = f"{path}?{provider.query}" if provider.query else path
        self._errors = (sdk.APIError, *_BROKEN)
        # The SDK's defaults include whatever organisation and custom headers the environment names.
        unwanted = ["authorization", *(() if provider.ambient else self._client.default_headers)]
        self._headers = {name: sdk.omit for name in unwanted if name.lower() not in headers} | dict(headers)
        if "user-agent" not in headers:
            self._headers.pop("User-Agent", None)
            self._headers["User-Agent"] = self._client.user_agent

    @asynccontextmanager
    async def post(
        self, model: str, body: bytes, headers: Mapping[str, str]
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        try:
            response = await self._client.post(
                self._path,
                content=body,
                cast_to=httpx2.Response,
                stream=True,
                options={"headers": {**self._headers, **headers}},
            )
        except (*self._errors, httpx2.InvalidURL, OSError, UnicodeError) as error:
            if isinstance(error.__cause__, ModelError):  # Anthropic's SDK wraps what a hook raises
                raise error.__cause__ from None
            raise Disconnected(error) from None
        try:
            # The stream itself has fewer layers for each chunk to pass, but does not decompress.
            yield response.aiter_bytes() if "content-encoding" in response.headers else aiter(response.stream)
        except self._errors as error:
            raise Disconnected(error) from None
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def aclose(self) -> None:
        await self._client.close()


async def _raise_refusal(response: httpx2.Response) -> None:
    if not response.is_success:
        raise await refusal(response.status_code, response.headers, response.aiter_bytes())
