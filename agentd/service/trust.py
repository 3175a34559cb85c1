"""The operator's trust in a directory: its `.agentd`, its `.mcp.json`, and the agent that it may be."""

import anyio

from agentd.service.setup import Setup
from agentd.tables import parse_toml
from ports.errors import UsageError
from ports.values import JsonObject, Value


class Trusted(Value, frozen=True):
    directory: str
    settings: JsonObject | None  # what its .agentd/config.toml says, if it has one
    is_agent: bool
    mcp_servers: str | None  # what its .mcp.json would start, if it has one
    host: str | None = None  # in a cluster: the only one on which this holds


async def grant_trust(setup: Setup, directory: str) -> Trusted:
    """Raises UsageError if there is nothing to trust, or something that could not work."""
    settings = None
    if has_config := await anyio.Path(directory, ".agentd", "config.toml").exists():
        config = await setup.layers.trust(directory)
        directory, settings = config.directory, parse_toml(config.content, config.path)
    servers, is_agent = await setup.mcp_files.trust(directory), await setup.ports.agents.trust(directory)
    if not (has_config or is_agent or servers is not None):
        raise UsageError(
            f"{directory} has no .agentd/config.toml, .mcp.json or agent, so there is nothing to trust"
        )
    return Trusted(directory, settings, is_agent, servers, setup.settings.cluster.member_host)


async def revoke_trust(setup: Setup, directory: str) -> bool:
    """Whether anything there had been trusted."""
    revoked = [await store.revoke(directory) for store in (setup.layers, setup.mcp_files, setup.ports.agents)]
    return any(revoked)
