"""The first line of an executable file. This blocks."""

import codecs
import os
from pathlib import Path

from adapters.common.paths import shown
from adapters.common.text_files import read_regular

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def is_script(path: str) -> bool:
    return os.access(path, os.X_OK) and names_interpreter(path)


def names_interpreter(path: str) -> bool:
    return _opening(path).startswith(b"#!")


def script_problem(path: str) -> str | None:
    """Why the kernel would not run it."""
    opening = _opening(path)
    if opening.startswith(_MARKS):
        problem = "it starts with a byte order mark; save it as UTF-8 without one"
    elif opening.startswith(b"#!") and b"\r" in opening.partition(b"\n")[0]:
        problem = "it ends in a carriage return; save the file with LF line ends"
    elif opening and not opening.startswith(b"#!") and b"\0" not in opening:
        problem = "a script must start with #! and its interpreter, as in #!/bin/sh"
    else:
        return None
    return f"{shown(path)}, line 1: {problem}"


def _opening(path: str) -> bytes:
    return (read_regular(Path(path), 256) if os.path.isfile(path) else None) or b""
