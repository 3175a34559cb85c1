"""Finding the programs that the daemon runs for itself."""

import errno
import os
import shutil
from functools import cache


def find_program(name: str) -> str | None:
    """Look on the daemon's own PATH. Relative entries are skipped: they could lead into a workspace."""
    return shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))


@cache
def find_bash() -> str:
    """Never from a turn's PATH, which may lack it or lead into the workspace."""
    if shell := "/bin/bash" if os.access("/bin/bash", os.X_OK) else find_program("bash"):
        return shell
    raise FileNotFoundError(errno.ENOENT, "bash is not installed on this machine")
