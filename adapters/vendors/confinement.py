"""What a CLI may see and change."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from adapters.common.paths import is_within
from adapters.common.repository import find_checkout
from adapters.common.text_files import read_regular
from adapters.vendors.cli import Cli
from adapters.vendors.home import Folders
from ports.errors import UsageError
from ports.sandbox import Profile, Workspace
from ports.scene import Scene

_MOST_INDEX_BYTES = 64 << 20
_PLAIN_INDEXES = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")  # these spell each path out


async def turn_workspace(scene: Scene, native: bool) -> Workspace:
    """As a command's, with the network. Only native tools may write to it."""
    profile = replace(scene.settings.bounds.profile, network=True) if native else Profile(network=True)
    workspace = await scene.rules.confine_hook(profile)
    return workspace if native else replace(workspace, writable=False)


def no_workspace(folders: Folders, private: Iterable[Path]) -> Workspace:
    """Blocks."""
    hidden = tuple(path for path in map(os.path.realpath, private) if path != "/")
    return Workspace(str(folders.empty), writable=False, hidden=hidden, profile=Profile(network=True))


def opened(workspace: Workspace, readable: Iterable[str], writable: Iterable[str]) -> Workspace:
    """Blocks. These win over whatever hides them."""
    profile = workspace.profile
    to_write = tuple(map(os.path.realpath, writable))
    # Listing a part of the workspace would freeze it.
    to_read = tuple(
        path
        for path in map(os.path.realpath, readable)
        if not (workspace.writable and is_within(path, workspace.root))
        or any(is_within(path, hidden) for hidden in workspace.hidden)
    )
    return replace(
        workspace,
        hidden=tuple(path for path in workspace.hidden if path not in to_write),
        profile=replace(profile, readable=profile.readable + to_read, writable=profile.writable + to_write),
    )


def project_settings(cli: Cli, cwd: str, can_hide: bool) -> Sequence[str]:
    """Blocks. A checkout is untrusted, and these could name hooks and servers. Raises UsageError."""
    folders = {Path(cwd), *Path(cwd).parents} - {Path.home().resolve()}
    paths = sorted(folder / name for folder in folders for name in cli.project_settings)
    found = [path for path in paths if os.path.lexists(path)]
    for path in found:
        if not can_hide or path.is_symlink():
            remedy = "Remove it" if can_hide else "Remove it, or use bubblewrap"
            raise UsageError(
                f"{cli.name} would obey {path}, which this sandbox cannot hide from it. {remedy}"
            )
    return [str(path) for path in found]


def check_commits(cli: Cli, workspace: Workspace, hidden: Sequence[str]) -> None:
    """Blocks. To git, a hidden file has been deleted. Raises UsageError if that could be committed."""
    checkout = find_checkout(workspace.root) if workspace.writable and workspace.profile.git_writes else None
    for path in hidden:
        if checkout and is_within(path, checkout.top) and _may_be_tracked(Path(checkout.top), Path(path)):
            raise UsageError(
                f"{path} must be hidden from {cli.name}, and git seems to track it, so a commit would delete "
                f'it. Switch sandbox.git_writes off, or set tools = "lent" in [vendors.{cli.name}]'
            )


def _may_be_tracked(top: Path, path: Path) -> bool:
    """By the index's bytes, since running git would obey the checkout's config."""
    git = top / ".git"
    if link := read_regular(git, 4096):  # a worktree or a submodule
        git = top / os.fsdecode(link.removeprefix(b"gitdir: ").strip())
    if not os.path.lexists(git / "index"):
        return False
    index = read_regular(git / "index", _MOST_INDEX_BYTES) or b""
    if (
        not index.startswith(_PLAIN_INDEXES)
        or len(index) == _MOST_INDEX_BYTES
        or any(git.glob("sharedindex.*"))
    ):
        return True
    name = os.fsencode(path.relative_to(top))
    return name + b"\0" in index or name + b"/" in index
