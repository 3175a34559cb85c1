"""The adapter of agent folders."""

import grp
import os
import pwd
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agentd import places
from agentd.container.servers import secret_values
from agentd.settings import Settings

if TYPE_CHECKING:
    from adapters.folders.store import FolderAgents


def operator_folders(settings: Settings) -> list[Path]:
    if settings.agent_folders is not None:
        return [*map(Path, settings.agent_folders)]
    defaults = {Path(config): Path(config).parent / "agents" for config in places.config_candidates()}
    return [folder for config, folder in defaults.items() if _is_the_operators(folder, config)]


def _is_the_operators(folder: Path, config: Path) -> bool:
    """Not if a stranger owns it or could write it, as beside a config in /tmp."""
    owners = {0, os.geteuid()}
    with suppress(OSError):
        owners.add(config.stat().st_uid)
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        link, found = nearest.lstat(), nearest.stat()
    except OSError:
        return False
    open_to_others = found.st_mode & stat.S_IWOTH or (found.st_mode & stat.S_IWGRP and not _own_group(found))
    return {link.st_uid, found.st_uid} <= owners and not open_to_others


def _own_group(found: os.stat_result) -> bool:
    """Many systems give each user a group of the same name, and let it write."""
    try:
        return grp.getgrgid(found.st_gid).gr_name == pwd.getpwuid(found.st_uid).pw_name
    except KeyError:
        return found.st_gid == found.st_uid


def folder_agents(settings: Settings, home: Path, environ: Mapping[str, str]) -> "FolderAgents":
    from adapters.folders.store import FolderAgents
    from adapters.models.router import ModelRouter

    operator_keys = ModelRouter(settings.providers, {}, environ, {}).key_variables()
    return FolderAgents(
        operator_folders(settings), home, environ, operator_keys, secret_values(settings, environ)
    )
