"""The adapter of agent folders."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from agentd import places
from agentd.settings import Settings

if TYPE_CHECKING:
    from adapters.folders.store import FolderAgents


def operator_folders(settings: Settings) -> list[Path]:
    if settings.agent_folders is not None:
        return [*map(Path, settings.agent_folders)]
    return [Path(config).parent / "agents" for config in places.config_candidates()]


def folder_agents(settings: Settings, home: Path, environ: Mapping[str, str]) -> "FolderAgents":
    from adapters.folders.store import FolderAgents
    from adapters.models.router import ModelRouter

    operator_keys = ModelRouter(settings.providers, {}, environ, {}).key_variables()
    return FolderAgents(operator_folders(settings), home, environ, operator_keys)
