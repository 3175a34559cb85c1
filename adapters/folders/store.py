"""The agents and runtimes ports. Nothing is cached, so an edit applies from the next turn."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from anyio import to_thread

from adapters.folders.daemon_keys import DaemonKeys
from ports.agent_place import Place
from ports.agents import Agent, AgentReport, AgentSummary
from ports.policy import Rules
from ports.runtimes import Runtime

if TYPE_CHECKING:
    from adapters.folders.reader import FolderReader


class FolderAgents:
    def __init__(
        self,
        operator_folders: Sequence[Path],
        home: Path,
        environ: Mapping[str, str],
        operator_keys: Mapping[str, str],
        other_keys: Sequence[str] = (),
    ) -> None:
        """`operator_keys` names, for a base URL, the variable that the operator's config sends there."""
        self._operator_folders, self._home = operator_folders, home
        self._keys = DaemonKeys(environ, operator_keys, tuple(other_keys))

    @cached_property
    def _reader(self) -> "FolderReader":
        from adapters.folders.reader import FolderReader

        return FolderReader(self._operator_folders, self._home, self._keys)

    def operator_keys(self) -> list[str]:
        return self._keys.model_keys()

    async def find(self, name: str, cwd: str) -> Place | None:
        return await to_thread.run_sync(lambda: self._reader.find(name, cwd))

    async def names(self, cwd: str) -> list[str]:
        return await to_thread.run_sync(lambda: self._reader.names(cwd))

    async def model_of(self, place: Place) -> str | None:
        return await to_thread.run_sync(lambda: self._reader.model_of(place))

    async def load(self, place: Place, rules: Rules) -> Agent:
        return await to_thread.run_sync(lambda: self._reader.load(place, rules.may_read))

    async def runtime(self, folder: str) -> Runtime:
        return await to_thread.run_sync(lambda: self._reader.runtime(folder))

    async def listing(self, cwd: str) -> list[AgentSummary]:
        from adapters.folders.reports import listing

        return await to_thread.run_sync(lambda: listing(self._reader, cwd))

    async def inspect(self, place: Place, rules: Rules) -> AgentReport:
        from adapters.folders.reports import report

        return await to_thread.run_sync(lambda: report(self._reader, place, rules.may_read))

    async def create(self, name: str, cwd: str) -> Place:
        return await to_thread.run_sync(lambda: self._reader.create(name, cwd))

    async def trust(self, directory: str) -> bool:
        return await to_thread.run_sync(lambda: self._reader.trust(directory))

    async def revoke(self, directory: str) -> bool:
        return await to_thread.run_sync(lambda: self._reader.records.revoke(directory))
