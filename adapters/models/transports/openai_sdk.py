"""Both OpenAI APIs, through the `openai` package."""

import openai

from adapters.common.sdk_logs import allow_hushing
from adapters.models.provider import Provider
from adapters.models.transports.base import request_headers
from adapters.models.transports.bytes_route import open_route
from adapters.models.transports.keep_alive import KeepAlive

allow_hushing("openai")


async def connect(provider: Provider) -> KeepAlive:
    path = "/chat/completions" if provider.api == "openai-chat" else "/responses"
    headers = request_headers(provider, {"authorization": f"Bearer {provider.key}"})
    return KeepAlive(await open_route(provider, openai, openai.AsyncOpenAI, path, headers))
