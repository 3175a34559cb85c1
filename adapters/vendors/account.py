"""Whose login or key a run uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from anyio import to_thread

from adapters.vendors.cli import Cli
from ports.model import ModelError
from ports.model_choice import ModelChoice


@dataclass(frozen=True, slots=True)
class Account:
    name: str
    # By its place in the CLI's home (one of `Cli.credentials`), each real file. The CLI may refresh it.
    files: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)


class Accounts(Protocol):
    async def choose(self, cli: Cli, model: ModelChoice) -> Account:
        """Asked at each start of the CLI. Raises ModelError("quota") if every account is spent."""

    async def spent(self, cli: Cli, model: ModelChoice, account: Account, error: ModelError) -> bool:
        """Told of each "quota" or "rate_limit" failure. If true, the turn goes on with `choose`'s next."""


class OwnAccount:
    """The login in the user's home directory, and the keys among the daemon's variables."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    async def choose(self, cli: Cli, model: ModelChoice) -> Account:
        env = {name: self._environ[name] for name in cli.variables if self._environ.get(name)}
        return Account("default", await to_thread.run_sync(self._files, cli), env)

    async def spent(self, cli: Cli, model: ModelChoice, account: Account, error: ModelError) -> bool:
        return False

    def _files(self, cli: Cli) -> dict[str, str]:
        paths = {name: cli.users_file(name, self._environ) for name in cli.credentials}
        return {name: str(path) for name, path in paths.items() if path.is_file()}
