"""What is known about particular providers and hosts, as defaults for their settings."""

from typing import Any

from ports.providers import Api

OFFICIAL_URLS: dict[Api, str] = {
    "openai-chat": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com/",
}

_OPENAI = {"reasoning_field": "none", "max_tokens_field": "max_completion_tokens", "prompt_cache_key": True}
_OPENROUTER = {"reasoning_field": "reasoning_details", "effort_field": "reasoning", "cache_ttl": "5m"}
_OLLAMA = {"reasoning_field": "reasoning"}
_REASONING_CONTENT = {"reasoning_field": "reasoning_content"}

BUILT_IN: dict[str, dict[str, Any]] = {
    "openai": {"api": "openai-responses", "api_key_env": "OPENAI_API_KEY", "priced_as": "openai", **_OPENAI},
    "anthropic": {"api": "anthropic", "api_key_env": "ANTHROPIC_API_KEY", "priced_as": "anthropic"},
    "gemini": {"api": "gemini", "api_key_env": "GEMINI_API_KEY", "priced_as": "google"},
    "openrouter": {
        "api": "openai-chat",
        "base_url": "https://openrouter.ai/api/v1",
        "api_key_env": "OPENROUTER_API_KEY",
        "priced_as": "openrouter",
        **_OPENROUTER,
    },
    "ollama": {"api": "openai-chat", "base_url": "http://127.0.0.1:11434/v1", **_OLLAMA},
}

BASE_URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
}

# In order of preference, when several keys are set.
DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-6.2-sol", "gemini": "gemini-3.8-flash"}

_BY_DOMAIN: dict[str, dict[str, Any]] = {
    "api.openai.com": _OPENAI,
    "openai.azure.com": {**_OPENAI, "prompt_cache_key": False},
    "openrouter.ai": _OPENROUTER,
    "ollama.com": _OLLAMA,
    "deepseek.com": _REASONING_CONTENT,
    "moonshot.ai": _REASONING_CONTENT,
    "moonshot.cn": _REASONING_CONTENT,
    "z.ai": _REASONING_CONTENT,
    "bigmodel.cn": _REASONING_CONTENT,
    "groq.com": {"reasoning_field": "none", "max_tokens_field": "max_completion_tokens"},
    "cerebras.ai": {"reasoning_field": "reasoning", "max_tokens_field": "max_completion_tokens"},
    "mistral.ai": {
        "reasoning_field": "none",
        "call_ids": "nine",
        "stream_usage": False,
        "alternate_roles": True,
    },
    "googleapis.com": {"reasoning_field": "none"},
}


def host_defaults(host: str) -> dict[str, Any]:
    return next((quirks for domain, quirks in _BY_DOMAIN.items() if f".{host}".endswith(f".{domain}")), {})
