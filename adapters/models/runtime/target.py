"""A runtime, said in the terms of the config's tables."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from adapters.models.known_providers import BUILT_IN, OFFICIAL_URLS
from adapters.models.provider import Provider, resolve_provider
from adapters.models.runtime.thinking import thinking_for
from adapters.models.target import Target
from ports.errors import UsageError
from ports.model_choice import Effort
from ports.providers import Api, ModelSettings, ProviderSettings
from ports.runtimes import RUNTIME_PROVIDER, Runtime

_APIS: dict[str, Api] = {"openai": "openai-chat", "anthropic": "anthropic", "gemini": "gemini"}
_KEY = "apiKey"
_NETWORK_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir")
# These would choose another site behind the endpoint's address, or another end for the request.
_ROUTING_HEADERS = frozenset(("host", "content-length", "transfer-encoding"))
_SPELLINGS = {
    "base_url": "endpoint",
    "extra_body": "extraBody",
    "headers:": "extraHeaders:",
    "reasoning_text_field": "reasoningField",
}
# contextWindow only says when to compact, so a low one must not cut replies short.
_LEAST_ASSUMED_WINDOW = 32768


def target_for(runtime: Runtime, environ: Mapping[str, str]) -> tuple[Target, Effort | None]:
    """Raises UsageError."""
    effort, thinking = thinking_for(runtime)
    window, side = max(runtime.context_window or 0, 0), max(runtime.image_side or 0, 0)
    try:
        settings = ModelSettings(
            context_window=max(window, _LEAST_ASSUMED_WINDOW) if window else None,
            images=bool(side),
            image_side=side or None,
            **thinking,
        )
        return Target(_provider(runtime, environ), runtime.model, settings), effort
    except ValidationError as error:  # its own text quotes the value
        first = error.errors()[0]
        raise UsageError(_respelled(f"{runtime.source}: {first['loc'][0]}: {first['msg']}")) from None


def _provider(runtime: Runtime, environ: Mapping[str, str]) -> Provider:
    api, key = _APIS[runtime.provider], runtime.key.strip()
    table: dict[str, Any] = {
        "api": api,
        "base_url": runtime.endpoint or OFFICIAL_URLS[api],
        "api_key_env": _KEY if key else "",
        "idle_timeout": runtime.timeout,
        "request_timeout": runtime.timeout,
    }
    if runtime.provider == "openai":
        table |= _chat_keys(runtime)
    if not runtime.endpoint:
        if not key and not table.get("headers"):
            raise UsageError(f"{runtime.source}: apiKey is empty; set it, or the variable that it names")
        table["priced_as"] = BUILT_IN[runtime.provider]["priced_as"]

    # The name goes into each reply's origin, which keeps one endpoint's signatures from another.
    address = table["base_url"].partition("?")[0].rstrip("/")
    name = f"{RUNTIME_PROVIDER}-{hashlib.sha256(f'{api} {address}'.encode()).hexdigest()[:16]}"
    network = {variable: environ[variable] for variable in environ if variable.lower() in _NETWORK_VARIABLES}
    try:
        provider = resolve_provider(name, ProviderSettings(**table), network | {_KEY: key})
        provider.check()
    except UsageError as error:
        cause = _respelled(str(error).removeprefix(f"[providers.{name}] "))
        raise UsageError(f"{runtime.source}: {cause}") from None
    return replace(provider, source=runtime.source)


def _chat_keys(runtime: Runtime) -> dict[str, Any]:
    if taken := sorted(_ROUTING_HEADERS.intersection(map(str.lower, runtime.extra_headers))):
        raise UsageError(f"{runtime.source}: extraHeaders sets {taken[0]!r}, which agentd writes; remove it")
    return {
        "headers": runtime.extra_headers,
        "extra_body": {field: value for field, value in runtime.extra_body.items() if field != "stream"},
        "reasoning_text_field": runtime.reasoning_field or None,
        "reasoning_details": runtime.reasoning_details,
        "reasoning_replay": runtime.reasoning_egress,
        "merge_user_messages": True,  # the file has no way to say that its server needs this
    }


def _respelled(message: str) -> str:
    for ours, theirs in _SPELLINGS.items():
        message = message.replace(ours, theirs)
    return message
