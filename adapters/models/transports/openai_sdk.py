"""Both OpenAI APIs, through the `openai` package."""

import openai

from adapters.models.provider import Provider
from adapters.models.transports.base import request_headers
from adapters.models.transports.bytes_route import open_route
from adapters.models.transports.keep_alive import KeepAlive


async def connect(provider: Provider) -> KeepAlive:
    path = "/chat/completions" if provider.api == "openai-chat" else "/responses"
    headers = request_headers(provider, {"authorization": f"Bearer {provider.key}"})
    return KeepAlive(await open_route(provider, openai, openai.AsyncOpenAI, path, headers))
