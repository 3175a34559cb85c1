"""What `agentd doctor` needs of the adapters, each without the rest of the service."""

from collections.abc import Mapping

from agentd.settings import SandboxKind, Settings
from ports.sandbox import SandboxStatus


async def try_sandbox(kind: SandboxKind) -> SandboxStatus:
    from adapters.sandbox.choose import choose_sandbox

    return await choose_sandbox(kind).status()


def key_variable(settings: Settings, provider: str, environ: Mapping[str, str]) -> str | None:
    """None for a provider that takes no key, or that is unknown."""
    from adapters.models.known_providers import BUILT_IN
    from adapters.models.provider import resolve_provider

    if provider not in (*BUILT_IN, *settings.providers):
        return None
    return resolve_provider(provider, settings.providers.get(provider), environ).settings.api_key_env or None
