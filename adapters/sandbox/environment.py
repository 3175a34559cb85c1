"""The variables that a command starts with."""

import errno
import os
from collections.abc import Mapping


def command_environment(granted: Mapping[str, str]) -> dict[str, str]:
    for name, value in granted.items():
        # Besides being illegal, a NUL would start a new option in bubblewrap's argument file.
        if not name or "=" in name or "\0" in name + value:
            raise OSError(errno.EINVAL, f"the environment variable {name!r} has an illegal name or value")
    return {
        "HOME": os.path.expanduser("~"),  # toolchains find themselves through it
        "LANG": "C.UTF-8",
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "TERM": "dumb",
        "TMPDIR": "/tmp",
        **granted,
    }
