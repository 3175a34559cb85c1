"""One model at one provider, and the `provider/model[/effort]` name that picks it."""

from fnmatch import fnmatchcase

from msgspec import Struct

from adapters.models.efforts import LEVELS
from adapters.models.provider import Provider
from ports.errors import UsageError
from ports.messages import Origin
from ports.model_choice import ModelChoice
from ports.providers import ModelSettings

_NATIVE_FAMILIES = {"anthropic": "claude", "gemini": "gemini"}
_LIKELY_PROVIDERS = {"claude-*": "anthropic", "gpt-*": "openai", "gemini-*": "gemini", "*.json": "script"}


class Target(Struct, frozen=True):
    provider: Provider
    model: str  # as the provider spells it
    settings: ModelSettings

    @property
    def origin(self) -> Origin:
        return Origin(self.provider.api, self.provider.name, self.model)

    @property
    def name(self) -> str:
        return f"{self.provider.name}/{self.model}"

    def serves(self, family: str) -> bool:
        """Whether the family's rules apply: on its own API, or to its models behind any gateway."""
        return _NATIVE_FAMILIES.get(self.provider.api) == family or family in self.model.lower()


def parse_choice(name: str) -> ModelChoice:
    segments = name.split("/")
    if len(segments) < 2 or not all(segments) or not name.isprintable() or name != name.strip():
        raise UsageError(f"{name!r} is not a model name; write provider/model[/effort], like {_like(name)}")
    for level in LEVELS:
        if len(segments) > 2 and segments[-1].lower() == level:
            return ModelChoice("/".join(segments[:-1]), level)
    return ModelChoice(name)


def _like(name: str) -> str:
    for pattern, provider in _LIKELY_PROVIDERS.items():
        if fnmatchcase(name, pattern) and name.isprintable() and "/" not in name:
            return f"{provider}/{name.strip()}"
    return "ollama/qwen3/high"
