"""Telling a file that agentd wrote from one that somebody has edited since."""

import hashlib
import os
from pathlib import Path

from ports.files import replace_file


def stamped(text: str) -> bytes:
    return _stamp(text.encode()) + b"\n" + text.encode()


def is_edited(path: Path) -> bool:
    if path.is_symlink():  # masked, or linked from elsewhere
        return True
    try:
        first, _, rest = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return False
    return first != _stamp(rest)


def write(path: Path, text: str) -> bool:
    """Whether the file changed. A manager never sees half of it."""
    content = stamped(text)
    if not is_edited(path) and path.exists() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    return replace_file(path, content, adjust=lambda draft: os.fchmod(draft, 0o644))


def _stamp(content: bytes) -> bytes:
    digest = hashlib.sha256(content).hexdigest()[:16]
    return f"# Written by `agentd service install` ({digest}). Put changes in a drop-in.".encode()
