"""Facts about a git checkout, read from its files: running git there would obey the checkout's config."""

import os
import stat
from pathlib import Path


def repository_root(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        # An empty .git is the sandbox's stand-in, which stops a command from making one.
        if os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git" / "HEAD"):
            return folder
    return None


def read_regular(path: Path, limit: int) -> bytes | None:
    """Up to `limit` bytes of a regular file. None for anything else, so that a FIFO cannot hang us."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            return file.read(limit) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    except (OSError, ValueError):
        return None


def current_branch(root: Path) -> str | None:
    git = root / ".git"
    if (link := read_regular(git, 4096)) and link.startswith(b"gitdir: "):  # a worktree or a submodule
        git = root / os.fsdecode(link.removeprefix(b"gitdir: ").strip())
    head = (read_regular(git / "HEAD", 256) or b"").decode(errors="replace").partition("\n")[0]
    return head.removeprefix("ref: refs/heads/").strip() if head.startswith("ref: refs/heads/") else None
