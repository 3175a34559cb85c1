"""The directories whose files apply to a cwd. This blocks."""

from pathlib import Path

from adapters.common.repository import repository_root


def down_to(cwd: Path) -> list[Path]:
    """The directories from the root of the checkout to `cwd`. Outside a checkout, only `cwd`."""
    top = repository_root(cwd) or cwd
    return [folder for folder in (*reversed(cwd.parents), cwd) if len(folder.parts) >= len(top.parts)]
