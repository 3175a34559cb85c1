"""What each key of runtime.json means."""

import math
import re
from typing import Any, Literal, TypeVar, get_args
from urllib.parse import urlsplit

from adapters.folders.daemon_keys import usual_keys
from adapters.folders.runtime_file import RuntimeFile
from adapters.folders.variables import names_in
from ports.model_choice import Effort
from ports.runtimes import Runtime

_T = TypeVar("_T")
_PROVIDERS: dict[str, Literal["openai", "anthropic", "gemini"]] = {
    "openai": "openai",
    "openai-compatible": "openai",
    "anthropic": "anthropic",
    "gemini": "gemini",
}
_EFFORTS: dict[str, Effort] = {level: level for level in get_args(Effort)}
_EGRESSES: dict[str, Literal["native", "think_tags", "omit"]] = {
    "native": "native",
    "think_tags": "think_tags",
    "omit": "omit",
}
_DEFAULT_GEMINI = "gemini-2.5-flash"
_DEFAULT_TIMEOUT = 900
_URL = re.compile(r"https?://[^\x00-\x20\x7f\\]+", re.IGNORECASE)
_HEADER_NAME, _HEADER_VALUE = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[\t -~]*")
CREDENTIAL_HEADER = re.compile("auth|key|token", re.IGNORECASE)
_ROUTING_HEADER = re.compile("host|forward|url", re.IGNORECASE)


def read_runtime(file: RuntimeFile) -> Runtime:
    provider, endpoint = destination(file)
    model = file.get("model", str) or (_DEFAULT_GEMINI if provider == "gemini" else None)
    if model is None:
        raise file.error(f"model is missing or empty, and the provider {provider} has no default")
    headers = _headers(file)
    return Runtime(
        source=file.source,
        provider=provider,
        model=model,
        endpoint=endpoint,
        key=_key(file, provider, endpoint, headers),
        context_window=_positive(file.get("contextWindow", int)),
        timeout=_timeout(file),
        preserve_thinking=bool(file.get("preserveThinking", bool)),
        image_side=_positive(file.get("maxImageDimension", int)),
        reasoning_egress=_choice(file, "reasoningEgress", _EGRESSES) or "native",
        reasoning_field=file.get("reasoningField", str),
        reasoning_details=bool(file.get("supportsReasoningDetails", bool)),
        extra_headers=headers,
        **_reasoning(file, provider, endpoint),
    )


def key_text(file: RuntimeFile, provider: str, endpoint: str | None) -> str:
    """apiKey as it is written, or else the variable that stands in for it."""
    if written := file.written("apiKey"):
        return str(written)
    names, variables = usual_keys(provider, endpoint), file.variables
    candidates = [name for name in names if variables.files.variables.get(name)]
    candidates += [*filter(variables.is_borrowed, names), *names]
    return f"${candidates[0]}" if candidates else ""


def destination(file: RuntimeFile) -> tuple[Literal["openai", "anthropic", "gemini"], str | None]:
    provider = _choice(file, "provider", _PROVIDERS)
    endpoint = None if provider == "gemini" else file.get("endpoint", str)
    if endpoint and not _is_url(endpoint):
        raise file.error("endpoint must be a URL that starts with http:// or https://")
    return provider or ("openai" if endpoint else "gemini"), endpoint


def _is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return bool(_URL.fullmatch(text) and url.hostname and url.port != 0)
    except ValueError:
        return False


def _key(file: RuntimeFile, provider: str, endpoint: str | None, headers: dict[str, str]) -> str:
    variables, text = file.variables, key_text(file, provider, endpoint)
    lent = variables.daemon.sent_to(provider, endpoint)
    if file.written("apiKey"):
        key = file.get("apiKey", str, lent) or ""
    else:
        key = variables.substitute(text, "apiKey", lent).strip()
    names = names_in(text)
    if not key and usual_keys(provider, endpoint) and not any(map(CREDENTIAL_HEADER.search, headers)):
        raise file.error(f"there is no key; set {' and '.join(names) or 'apiKey'} in the folder's .env")
    if not _HEADER_VALUE.fullmatch(key):
        raise file.error("apiKey holds a line break or a character that is not ASCII")
    # Such a header can steer a request, through a shared front end, to someone else's server.
    routing = next(filter(_ROUTING_HEADER.search, headers), None)
    if routing and not variables.files.trusted and any(map(variables.is_borrowed, names)):
        raise variables.refusal(f"the header {routing} could redirect the daemon's key", "remove it")
    return key


def _headers(file: RuntimeFile) -> dict[str, str]:
    headers = file.get("extraHeaders", dict[str, str]) or {}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(value):
            raise file.error(f"extraHeaders: {name!r} must have a plain name and one line of ASCII")
    return {name: value.strip() for name, value in headers.items()}


def _reasoning(file: RuntimeFile, provider: str, endpoint: str | None) -> dict[str, Any]:
    body = file.get("extraBody", dict[str, Any]) or {}
    if provider == "openai":
        return _openai_reasoning(file, endpoint, body)
    if provider == "anthropic":
        budget = file.get("anthropicThinkingBudgetTokens", int)
        mode = file.get("anthropicThinkingMode", str) or file.get("thinkingMode", str)
        return {
            "thinking_budget": file.get("thinkingBudgetTokens", int) if budget is None else budget,
            "effort": _choice(file, "anthropicThinkingEffort", _EFFORTS) or _fallback_effort(file),
            "thinking_mode": mode and mode.lower(),
            "extra_body": body,
        }
    budget, level = file.get("geminiThinkingBudget", int), _choice(file, "geminiThinkingLevel", _EFFORTS)
    if budget is None and level is None:
        budget, level = file.get("thinkingBudgetTokens", int), _fallback_effort(file)
    if budget is not None and level:
        raise file.error("Gemini takes a thinking budget or a thinking level, and not both")
    thoughts = file.get("geminiIncludeThoughts", bool)
    if thoughts is None and (budget is not None or level):
        thoughts = True
    return {"thinking_budget": budget, "effort": level, "include_thoughts": thoughts, "extra_body": body}


def _openai_reasoning(file: RuntimeFile, endpoint: str | None, body: dict[str, Any]) -> dict[str, Any]:
    effort = file.get("reasoningEffort", str) or file.get("thinkingEffort", str)
    nested = body.get("reasoning")
    if not effort or "reasoning_effort" in body or (isinstance(nested, dict) and "effort" in nested):
        return {"extra_body": body}
    if effort.lower() in _EFFORTS:
        return {"effort": effort.lower(), "extra_body": body}
    # Servers have levels of their own, such as "none".
    if f".{urlsplit(endpoint or '').hostname}".endswith(".openrouter.ai"):
        others = nested if isinstance(nested, dict) else {}
        return {"extra_body": {**body, "reasoning": {**others, "effort": effort}}}
    return {"extra_body": {**body, "reasoning_effort": effort}}


def _fallback_effort(file: RuntimeFile) -> Effort | None:
    return _choice(file, "thinkingEffort", _EFFORTS)


def _choice(file: RuntimeFile, name: str, choices: dict[str, _T]) -> _T | None:
    if (word := file.get(name, str)) is None:
        return None
    if word.lower() not in choices:
        raise file.error(f"{name} must be one of {', '.join(choices)}")
    return choices[word.lower()]


def _timeout(file: RuntimeFile) -> float:
    seconds = file.get("timeoutSeconds", float) or 0
    return seconds if 0 < seconds < math.inf else _DEFAULT_TIMEOUT


def _positive(number: int | None) -> int | None:
    return number if number and number > 0 else None
