"""Small things to do with directories. They block."""

import os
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
