"""Which MEMORY.md is whose. This blocks."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from adapters.common.agent_files import own_file
from adapters.common.paths import shown
from adapters.common.repository import repository_root
from adapters.memory.file import MemoryFile
from ports.agent_place import Place
from ports.errors import StorageError, UsageError
from ports.memory import MemorySettings

_NAME = "MEMORY.md"
_LIKE_A_MEMORY = re.compile(r".*memor.*\.md", re.IGNORECASE)


def project_file(home: Path, cwd: str, settings: MemorySettings) -> MemoryFile:
    top = os.path.realpath(repository_root(Path(cwd)) or cwd)
    path = os.path.realpath(home / "memory" / "projects" / _label(top) / _NAME)
    return MemoryFile(path, settings.max_bytes, f"projects/{_sync_name(top, settings)}/{_NAME}")


def agent_file(
    place: Place, trusted: bool, settings: MemorySettings, may_read: Callable[[str], bool] | None = None
) -> MemoryFile:
    """Raises StorageError."""
    # By more than its name, or any checkout could read and poison the memory of the operator's agent.
    owner = f"workspaces/{_sync_name(place.root, settings)}" if place.root else "agents"
    name = place.name if re.fullmatch(r"\w[\w.-]*", place.name, re.ASCII) else _label(place.name)
    key, own = f"{owner}/{name}/{_NAME}", os.path.join(place.folder, _NAME)
    if place.state == place.folder:
        return MemoryFile(_resolved(place, own, trusted, may_read), settings.max_bytes, key)
    path = os.path.realpath(os.path.join(place.state, _NAME))
    seed = None if os.path.exists(path) else _resolved(place, own, trusted, may_read)
    return MemoryFile(path, settings.max_bytes, key, seed)


def _resolved(place: Place, path: str, trusted: bool, may_read: Callable[[str], bool] | None) -> str:
    try:
        real = own_file(place, path, trusted=trusted)
    except UsageError as error:
        raise StorageError(str(error)) from None
    if real == path:
        return real
    # The model writes through this link unasked, so it must not lead to a prompt, a tool or source code.
    # Not even in a trusted folder: the model may be able to put a second link where the first one leads.
    if not _LIKE_A_MEMORY.fullmatch(os.path.basename(real)):
        problem = f"is not named like {_NAME}"
    elif place.root and may_read and not may_read(real):
        problem = "the policy hides"
    else:
        return real
    raise StorageError(f"{shown(path)} leads to {shown(real)}, which {problem}")


def _sync_name(top: str, settings: MemorySettings) -> str:
    named = (name for path, name in settings.sync_names.items() if os.path.realpath(path) == top)
    return next(named, _label(top))


def _label(path: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", os.path.basename(path))[:40]
    return f"{name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
