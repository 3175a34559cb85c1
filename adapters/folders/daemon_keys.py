"""The keys in the daemon's environment, and where each may go."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

_OFFICIAL_HOSTS = {
    "openai": "api.openai.com",
    "anthropic": "api.anthropic.com",
    "gemini": "generativelanguage.googleapis.com",
}
_USUAL_KEYS = {
    "api.openai.com": ("OPENAI_API_KEY",),
    "api.anthropic.com": ("ANTHROPIC_API_KEY",),
    "generativelanguage.googleapis.com": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
_VENDOR_KEYS = (
    *(name for names in _USUAL_KEYS.values() for name in names),
    *("ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY"),
    *("GROQ_API_KEY", "MISTRAL_API_KEY", "TOGETHER_API_KEY", "XAI_API_KEY"),
)


def usual_keys(provider: str, endpoint: str | None) -> tuple[str, ...]:
    """The variables that hold the key for a vendor's official endpoint. Empty for any other."""
    url = urlsplit(endpoint or f"https://{_OFFICIAL_HOSTS[provider]}")
    return _USUAL_KEYS.get(url.netloc.lower(), ()) if url.scheme == "https" else ()


@dataclass(frozen=True, slots=True, repr=False)
class DaemonKeys:
    environ: Mapping[str, str]
    by_base_url: Mapping[str, str]
    others: tuple[str, ...] = ()  # values, such as the journal's password

    def sent_to(self, provider: str, endpoint: str | None) -> tuple[str, ...]:
        """The variables that go there anyway, so that an untrusted folder gains nothing by naming them."""
        target = (endpoint or f"https://{_OFFICIAL_HOSTS[provider]}").rstrip("/")
        paired = (name for url, name in self.by_base_url.items() if url.rstrip("/") == target)
        return (*usual_keys(provider, endpoint), *paired)

    def key_names(self) -> list[str]:
        return [*self.by_base_url.values(), *_VENDOR_KEYS]

    def model_keys(self) -> list[str]:
        """The values of the keys that the operator's own models may use, and the others."""
        return [*(key for name in self.key_names() if (key := self.environ.get(name))), *self.others]
