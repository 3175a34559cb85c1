"""The repositories port: a checkout's own `.agentd`, and the operator's trust in it."""

from typing import Literal, Protocol

from ports.values import Value


class RepositoryConfig(Value, frozen=True):
    directory: str  # that holds the .agentd
    path: str
    content: bytes
    trust: Literal["trusted", "changed", "untrusted"]


class Repositories(Protocol):
    """Every method raises UsageError."""

    async def configs(self, cwd: str) -> list[RepositoryConfig]:
        """From the root of the checkout down to `cwd`."""

    async def config(self, directory: str) -> RepositoryConfig: ...

    async def trust(self, config: RepositoryConfig) -> None:
        """Until anything in that .agentd changes."""

    async def revoke(self, directory: str) -> bool:
        """Whether it had been trusted."""


class McpFiles(Protocol):
    """Trust in a checkout's `.mcp.json`."""

    async def trust(self, directory: str) -> str | None:
        """What was trusted, or None if there is no such file."""

    async def revoke(self, directory: str) -> bool: ...
