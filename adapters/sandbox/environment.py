"""The variables and the directory that a command starts with."""

import errno
import os

from adapters.sandbox.domains import Domains
from ports.sandbox import Command

_OWN_LOOPBACK = dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1")


def past_the_proxy(domains: Domains | None) -> dict[str, str]:
    """Loopback means the command's own servers, unless the list names the host's."""
    return _OWN_LOOPBACK if domains and not domains.lists_loopback() else {}


def working_directory(command: Command) -> str:
    if command.cwd is None:
        return command.workspace.root
    if "\0" in command.cwd:  # it would start a new option in bubblewrap's argument file
        raise OSError(errno.EINVAL, f"the working directory {command.cwd!r} has an illegal name")
    return os.path.join(command.workspace.root, command.cwd)


def command_environment(command: Command, **defaults: str) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in command.workspace.profile.env if name in os.environ}
    for name, value in command.env.items():
        # Besides being illegal, a NUL would start a new option in bubblewrap's argument file.
        if not name or "=" in name or "\0" in name + value:
            raise OSError(errno.EINVAL, f"the environment variable {name!r} has an illegal name or value")
    return {
        "HOME": os.path.expanduser("~"),  # toolchains find themselves through it
        "LANG": "C.UTF-8",
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "TERM": "dumb",
        "TMPDIR": "/tmp",
        **defaults,
        **inherited,
        **command.env,
    }
