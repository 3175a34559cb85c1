"""Where a folder's repository is, and whether it can be used. This blocks."""

import os
import re
from pathlib import Path

from msgspec import Struct

from adapters.common.paths import shown
from adapters.common.repository import find_checkout
from adapters.common.text_files import read_regular
from ports.errors import UsageError

_SHA256 = re.compile(rb'(?im)^\s*objectformat\s*=\s*"?sha256')
_REFTABLE = re.compile(rb'(?im)^\s*refstorage\s*=\s*"?reftable')


class Layout(Struct, frozen=True):
    top: Path
    own: Path  # holds HEAD and the index
    common: Path  # holds the objects and the refs. It is `own`, except in a linked worktree


def has_repository(folder: str) -> bool:
    """An empty .git is the sandbox's stand-in."""
    return os.path.lexists(f"{folder}/.git/HEAD")


def layout_of(folder: str, *, may_be_linked: bool = False) -> Layout | None:
    """Raises UsageError for one that would lead a write elsewhere."""
    top, entry = Path(folder), Path(folder, ".git")
    if has_repository(folder):
        layout = Layout(top, entry, entry)
    elif may_be_linked and entry.is_file() and (checkout := find_checkout(folder)) and checkout.verified:
        named = (read_regular(entry, 4096) or b"").removeprefix(b"gitdir: ").strip()
        layout = Layout(top, (top / os.fsdecode(named)).resolve(), Path(checkout.git))
    else:
        return None
    objects = layout.common / "objects"
    for path in (entry, layout.own / "HEAD", layout.own / "index", layout.common / "refs", objects):
        refuse_link(path)
    if not objects.is_dir():
        raise UsageError(f"{shown(str(entry))} is damaged: it has no objects; restore it, or move it away")
    with os.scandir(objects) as entries:
        for link in (found for found in entries if found.is_symlink()):
            refuse_link(Path(link.path))
    _refuse_other_formats(shown(str(entry)), read_regular(layout.common / "config", 1 << 20) or b"")
    return layout


def _refuse_other_formats(name: str, config: bytes) -> None:
    if _SHA256.search(config):
        raise UsageError(
            f"{name} uses SHA-256, in which agentd cannot commit; to begin a new history, "
            "move it away and run `agentd workspace init-git`"
        )
    if _REFTABLE.search(config):
        raise UsageError(
            f"{name} uses reftable, in which agentd cannot commit; "
            "convert it with `git refs migrate --ref-format=files`"
        )


def refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise UsageError(f"{shown(str(path))} is a symlink, which agentd does not follow; replace it")
