"""Finding the programs that the daemon runs for itself."""

import os
import shutil


def find_program(name: str) -> str | None:
    """Look on the daemon's own PATH. Relative entries are skipped: they could lead into a workspace."""
    return shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))
