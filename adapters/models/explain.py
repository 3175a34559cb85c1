"""The message that a person reads: which model, the cause, the fix, and no secret."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from adapters.models.provider import Provider
from adapters.models.target import Target
from ports.masks import Masker
from ports.model import ModelError, ModelErrorKind
from ports.values import well_formed

_MAX_CAUSE_LENGTH = 700
_LONG_SECRET = 8
_TOKEN_LENGTH = 16  # shorter words of a path or a body are the ones that explain an error


def explain(target: Target, error: ModelError) -> str:
    # Secrets go before the text is shortened, or the cut could leave half of one behind.
    cause = _without_secrets(target.provider, str(error))
    shown = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", cause[:_MAX_CAUSE_LENGTH]).split())
    if len(cause) > _MAX_CAUSE_LENGTH:
        shown += "…"
    fix = _fix(target, error.kind)
    name = f"{target.model} ({target.provider.source})" if target.provider.source else target.name
    return well_formed(f"{name}: {shown.rstrip('.')}. {fix}" if fix else f"{name}: {shown}")


def _without_secrets(provider: Provider, text: str) -> str:
    headers = [word for value in provider.settings.headers.values() for word in value.split()]
    query = [pair.partition("=")[2] for pair in provider.query.split("&")]
    # A folder's variables are substituted anywhere in its file.
    elsewhere = _tokens(
        [provider.address.split("/")[3:], provider.settings.extra_body] if provider.source else []
    )
    secrets = (provider.key, quote(provider.key, safe=""), *headers, *query, *elsewhere)
    text = Masker({secret: "[hidden]" for secret in secrets if len(secret) >= _LONG_SECRET})(text)
    if provider.key:  # a very short key may also be part of an ordinary word
        text = re.sub(rf"(?<!\w){re.escape(provider.key)}(?!\w)", "[hidden]", text)
    return re.sub(r"(?<=://)[^/@\s]{1,500}@", "", text)  # a proxy's password


def _tokens(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _tokens(inner)
    elif isinstance(value, str) and len(value) >= _TOKEN_LENGTH:
        yield value


def _fix(target: Target, kind: ModelErrorKind) -> str:
    provider = target.provider
    table = f"[providers.{provider.name}]"
    match kind:
        case "auth" if provider.source:
            return "Check apiKey, and that the key may use this model."
        case "timeout" if provider.source:
            return "If the model is merely slow, raise timeoutSeconds."
        case "auth" if variable := provider.settings.api_key_env:
            return f"Check the key in {variable}, and that it may use this model."
        case "auth":
            return f"No key was sent; set api_key_env in {table} to the variable that holds one."
        case "model_not_found":
            return f"Check the model's name, and that {provider.shown_address} is the right base URL."
        case "context_overflow":
            return "Shorten the request, or choose a model with a larger context window."
        case "quota":
            seller = provider.host if provider.source else provider.name
            return f"Add credit or quota at {seller}, or choose another provider."
        case "timeout":
            keys = "idle_timeout or request_timeout" if provider.settings.request_timeout else "idle_timeout"
            return f"If the model is merely slow, raise {keys} in {table}."
        case _:
            return ""
