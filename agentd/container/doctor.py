"""What `agentd doctor` needs of the adapters, each without the rest of the service."""

import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from agentd.container.accounts import accounts_for
from agentd.container.agents import folder_agents
from agentd.container.extensions import Extensions
from agentd.container.plugins import load_plugins
from agentd.container.servers import require_driver
from agentd.container.vendors import open_vendors, vendor_names
from agentd.settings import SandboxKind, Settings
from ports.accounts import CliCheckup
from ports.agents import AgentSummary
from ports.checkups import DatabaseCheckup, McpCheckup, QueueCheckup
from ports.cluster import ClusterSettings
from ports.errors import require_extra
from ports.model import Model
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


async def check_clis(
    settings: Settings, environ: Mapping[str, str], home: Path, timeout: float
) -> list[CliCheckup]:
    """Raises UsageError."""
    from adapters.sandbox.choose import choose_sandbox
    from adapters.vendors.accounts.checkup import check_up
    from adapters.vendors.registry import cli_named
    from agentd.container.inventory import gathered

    with _scratch_home() as scratch:
        pool = accounts_for(settings, environ, choose_sandbox(settings.sandbox.kind), Path(scratch))
        probe = replace(pool.probe, private=(home, *pool.probe.private), timeout=timeout)
        check = partial(check_up, pool.rosters, probe, mode=settings.policy.mode)
        return await gathered(partial(check, cli_named(name)) for name in vendor_names())


@asynccontextmanager
async def open_clis(settings: Settings, environ: Mapping[str, str]) -> AsyncIterator[Mapping[str, Model]]:
    """The vendors' CLIs, able to run. Raises UsageError."""
    from adapters.sandbox.choose import choose_sandbox

    with _scratch_home() as scratch:
        async with open_vendors(Path(scratch)) as vendors:
            yield vendors.models(settings, environ, choose_sandbox(settings.sandbox.kind), is_guarded=False)


def used_clis(settings: Settings) -> set[str]:
    from agentd.container.inventory import model_roles

    providers = (name.partition("/")[0] for name in model_roles(settings, None))
    return {*providers, *settings.vendors, *settings.accounts}.intersection(vendor_names())


async def operator_agents(settings: Settings, environ: Mapping[str, str], home: Path) -> list[AgentSummary]:
    """Raises UsageError."""
    return await folder_agents(settings, home, environ).listing("/")  # where no workspace's can shadow one


def check_mcp_servers(settings: Settings, environ: Mapping[str, str], home: Path, cwd: str) -> McpCheckup:
    """Blocks. Raises UsageError."""
    from adapters.mcp.checkup import check_up
    from adapters.mcp.servers import check_settings

    with_bundles = load_plugins(settings, home, Extensions()).settings.mcp
    check_settings(with_bundles)
    return check_up(with_bundles, environ, home, cwd)


def check_database(settings: Settings, environ: Mapping[str, str]) -> DatabaseCheckup:
    """Blocks. Raises UsageError or StorageError."""
    require_driver(settings)
    from adapters.journal.postgres.address import Address
    from adapters.journal.postgres.checkup import check_up

    return check_up(Address(settings.journal, environ))


async def check_queues(cluster: ClusterSettings, environ: Mapping[str, str]) -> QueueCheckup:
    """Raises AgentdError."""
    require_extra("temporalio", "cluster", "cluster.temporal")
    from adapters.cluster.checkup import check_up

    return await check_up(cluster, environ)


def _scratch_home() -> tempfile.TemporaryDirectory[str]:
    """The doctor leaves agentd's own as it was."""
    return tempfile.TemporaryDirectory(prefix="agentd-doctor-", ignore_cleanup_errors=True)
