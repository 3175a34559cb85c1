"""Questions about absolute, normalised paths that need no system call."""

import os
import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def is_within(path: str, root: str) -> bool:
    """Whether `path` is `root` or lies below it."""
    return path == root or path.startswith(root.rstrip("/") + "/")


def relative(path: str, root: str) -> str:
    """Relative to `root` if it lies there, and otherwise unchanged."""
    return (path[len(root) :].lstrip("/") or ".") if is_within(path, root) else path


def display(path: str, root: str) -> str:
    """One well-formed line, whatever bytes the name has."""
    text = os.fsencode(relative(path, root)).decode(errors="backslashreplace")
    return _CONTROL.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def shown(path: str) -> str:
    """As `display`, but never relative."""
    return display(path, "\0")
