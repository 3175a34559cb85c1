"""Anthropic Messages, through the `anthropic` package."""

import anthropic

from adapters.common.sdk_logs import allow_hushing
from adapters.models.provider import Provider
from adapters.models.transports.base import request_headers
from adapters.models.transports.bytes_route import open_route
from adapters.models.transports.keep_alive import KeepAlive

# Pinned, because agentd writes and reads the wire format itself, and every gateway knows this version.
API_VERSION = "2023-06-01"

allow_hushing("anthropic")


async def connect(provider: Provider) -> KeepAlive:
    key_headers = {"authorization": f"Bearer {provider.key}"}
    if provider.host != "api.anthropic.com":
        key_headers["x-api-key"] = provider.key  # the older form, and the only one that some gateways read
    headers = {"anthropic-version": API_VERSION} | request_headers(provider, key_headers)
    return KeepAlive(
        await open_route(
            provider, anthropic, anthropic.AsyncAnthropic, "/v1/messages", headers, open_telemetry=False
        )
    )
