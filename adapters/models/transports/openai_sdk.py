"""Both OpenAI APIs, through the `openai` package."""

import openai

from adapters.models.provider import Provider
from adapters.models.transports.base import Transport, request_headers
from adapters.models.transports.bytes_route import open_route


async def connect(provider: Provider) -> Transport:
    path = "/chat/completions" if provider.api == "openai-chat" else "/responses"
    headers = request_headers(provider, {"authorization": f"Bearer {provider.key}"})
    return await open_route(provider, openai, openai.AsyncOpenAI, path, headers)
