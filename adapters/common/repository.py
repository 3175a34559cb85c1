"""Facts about a git checkout, read from its files: running git there would obey the checkout's config."""

import os
import re
import stat
from pathlib import Path

from msgspec import Struct

from adapters.common.paths import is_within
from adapters.common.text_files import read_regular

_WORKTREE_SETTING = re.compile(rb'^\s*worktree\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)


def repository_root(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        # An empty .git is the sandbox's stand-in, which stops a command from making one.
        if os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git" / "HEAD"):
            return folder
    return None


def current_branch(root: Path) -> str | None:
    git = root / ".git"
    if (link := read_regular(git, 4096)) and link.startswith(b"gitdir: "):  # a worktree or a submodule
        git = root / os.fsdecode(link.removeprefix(b"gitdir: ").strip())
    head = (read_regular(git / "HEAD", 256) or b"").decode(errors="replace").partition("\n")[0]
    branch = head.removeprefix("ref: refs/heads/").strip() if head.startswith("ref: refs/heads/") else None
    return None if branch == ".invalid" else branch  # with reftable, HEAD is only a stand-in


class Checkout(Struct, frozen=True):
    top: str
    git: str  # the directory with the objects, which linked worktrees share
    verified: bool  # false if only the checkout's own files say that `git` belongs to it


def find_checkout(start: str) -> Checkout | None:
    """The checkout around a resolved directory. Its paths are resolved too."""
    found = repository_root(Path(start))
    # Anyone could have put a .git in a shared directory such as /tmp.
    if found is None or os.path.islink(found / ".git") or _is_shared(found):
        return None
    top, entry = str(found), str(found / ".git")
    if os.path.isdir(entry):
        return Checkout(top, entry, verified=True)
    if (own := _named_in(entry, top, b"gitdir: ")) is None:
        return None
    if git := _named_in(os.path.join(own, "commondir"), own):  # a linked worktree
        back = _named_in(os.path.join(own, "gitdir"), own)
        links_back = back == entry and os.path.dirname(own) == os.path.join(git, "worktrees")
    else:  # a submodule
        git, setting = own, _WORKTREE_SETTING.search(read_regular(Path(own, "config"), 65536) or b"")
        links_back = setting is not None and _resolved(setting[1], own) == top
    if not (os.path.isfile(os.path.join(git, "HEAD")) and os.path.isdir(os.path.join(git, "objects"))):
        return None
    # A link back that lies in the checkout is as untrusted as the link that led to it.
    return Checkout(top, git, verified=links_back and not is_within(own, top))


def _is_shared(folder: Path) -> bool:
    try:
        return bool(folder.stat().st_mode & stat.S_ISVTX)
    except OSError:
        return True


def _named_in(file: str, base: str, prefix: bytes = b"") -> str | None:
    text = read_regular(Path(file), 4096) or b""
    return _resolved(text.removeprefix(prefix).rstrip(b"\r\n"), base) if text.startswith(prefix) else None


def _resolved(name: bytes, base: str) -> str | None:
    try:
        return os.path.realpath(os.path.join(base, os.fsdecode(name)), strict=True) if name else None
    except (OSError, ValueError, RecursionError):
        return None
