"""Small things to do with directories. They block."""

import os
import tempfile
from pathlib import Path

from adapters.common.repository import repository_root


def down_to(cwd: Path) -> list[Path]:
    """The directories from the root of the checkout to `cwd`. Outside a checkout, only `cwd`."""
    top = repository_root(cwd) or cwd
    return [folder for folder in (*reversed(cwd.parents), cwd) if len(folder.parts) >= len(top.parts)]


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_durably(path: Path, data: bytes) -> None:
    """For agentd's own private files: a crash leaves the old content or the new."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, suffix=".new")
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(descriptor)
    os.replace(draft, path)
    sync_folder(path.parent)
