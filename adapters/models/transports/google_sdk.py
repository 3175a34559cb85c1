"""Gemini, through the `google-genai` package.

The SDK has no route for encoded bytes, and converts the whole history on each request. So it is asked
to send a stub. An aiohttp middleware puts the real body in its place and hands the response out unread.
"""

import re
import ssl
from collections.abc import Mapping
from contextvars import ContextVar
from urllib.parse import parse_qsl

import aiohttp
import anyio
import anyio.to_thread
from google import genai
from google.genai import types
from google.genai.client import DebugConfig

from adapters.common.sdk_logs import allow_hushing
from adapters.models.provider import Provider
from adapters.models.transcript import Body
from adapters.models.transports.base import Disconnected, request_headers
from adapters.models.transports.connections import BROKEN, open_session, payload_of
from adapters.models.transports.keep_alive import KeepAlive
from adapters.models.transports.network import ssl_context
from ports.model import ModelError

# No part and no config, which the SDK would convert field by field. It never sees a reply to act on.
_STUB = types.Content()

_request: ContextVar[tuple[Body, Mapping[str, str]]] = ContextVar("gemini_request")

allow_hushing("google_genai")


class _Answered(BaseException):
    """Carries the response out through the SDK. No `except Exception` may take it for a failure."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.response = response


class _MiddlewareRoute:
    def __init__(self, session: aiohttp.ClientSession, client: genai.Client) -> None:
        self._session = session
        self._client = client

    async def post(self, model: str, body: Body, headers: Mapping[str, str]) -> aiohttp.ClientResponse:
        token = _request.set((body, headers))
        try:
            await anext(await self._client.aio.models.generate_content_stream(model=model, contents=_STUB))
        except _Answered as answered:
            answered.__traceback__ = None  # frees the SDK's frames, and the body, without the cycle collector
            return answered.response
        except (*BROKEN, OSError) as error:
            raise Disconnected(error) from None
        except ValueError as error:  # the SDK checks the model's name, which goes in the URL
            raise ModelError("model_not_found", str(error)) from None
        finally:
            _request.reset(token)
        raise RuntimeError("google-genai sent a request without using the aiohttp session it was given")

    async def aclose(self) -> None:
        await self._client.aio.aclose()
        await self._session.close()


async def connect(provider: Provider) -> KeepAlive:
    headers = request_headers(provider, {"x-goog-api-key": provider.key})
    query = parse_qsl(provider.query, keep_blank_values=True)

    async def swap_body(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        body, own_headers = _request.get()
        request.headers.popall("x-goog-api-key", None)
        request.headers.update({**headers, **own_headers})
        request.url = request.url.extend_query(query)
        await request.update_body(payload_of(body))
        raise _Answered(await send(request))

    context = await anyio.to_thread.run_sync(ssl_context, provider)
    session = open_session(provider, context, swap_body)
    try:
        return KeepAlive(
            _MiddlewareRoute(session, await anyio.to_thread.run_sync(_client, provider, session, context))
        )
    except BaseException:
        with anyio.CancelScope(shield=True):
            await session.close()
        raise


def endpoint(provider: Provider) -> tuple[str, str]:
    """The base URL and the API version. Given no version, the SDK would take one from the environment."""
    if versioned := re.fullmatch(r"(.+://.+)/(v\d+(?:(?:alpha|beta)\d*)?)/?", provider.address):
        return versioned[1], versioned[2]
    # Google's v1 lacks the aliases such as gemini-flash-latest.
    return provider.address, "v1beta" if provider.host == "generativelanguage.googleapis.com" else "v1"


def _client(provider: Provider, session: aiohttp.ClientSession, context: ssl.SSLContext) -> genai.Client:
    base_url, version = endpoint(provider)
    options = types.HttpOptions(
        base_url=base_url,
        api_version=version,
        aiohttp_client=session,
        retry_options=types.HttpRetryOptions(attempts=1),  # with none at all, it retries a failed connection
        client_args={"verify": context, "trust_env": False},
        async_client_args={"verify": context, "ssl": context, "trust_env": False},
    )
    return genai.Client(
        vertexai=False,
        api_key="unused",  # the middleware sends the real one. Given none, the SDK looks for the operator's
        http_options=options,
        debug_config=DebugConfig(client_mode=None),  # or a variable could make it play recordings
    )
