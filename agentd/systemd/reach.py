"""Whether the system unit, as its own user and behind its own mounts, could run this installation."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

_HIDDEN = {
    **dict.fromkeys(("/home", "/root", "/run/user"), "ProtectHome="),
    **dict.fromkeys(("/tmp", "/var/tmp"), "PrivateTmp="),
}


def installation() -> list[str]:
    return [sys.executable, sys.prefix, sys.base_prefix, str(Path(__file__).parents[1])]


def obstacle(paths: Iterable[str]) -> str | None:
    for path in (Path(form) for each in paths for form in (each, os.path.realpath(each))):
        for folder, setting in _HIDDEN.items():
            if path.is_relative_to(folder):
                return f"{path} is in {folder}, which the unit's {setting} hides"
        for part in (*reversed(path.parents), path):
            if not part.stat().st_mode & stat.S_IXOTH:
                return f"{part} is closed to other users, such as agentd"
    return None
