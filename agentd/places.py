"""Where agentd's files are. Standard library only: the client imports this."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

SYSTEM_CONFIG = "/etc/agentd/config.toml"
SYSTEM_SOCKET = "/run/agentd/agentd.sock"  # the system unit's; a client opts in with AGENTD_SOCKET
LONGEST_ADDRESS = 107  # bytes in a sockaddr_un


def config_candidates() -> list[str]:
    if chosen := _path("AGENTD_CONFIG"):
        return [chosen]
    return [os.path.join(config_home(), "agentd", "config.toml"), SYSTEM_CONFIG]


def config_home() -> str:
    return _xdg("XDG_CONFIG_HOME", "~/.config")


def home() -> str:
    # systemd joins several state directories with colons.
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return (
        _path("AGENTD_HOME")
        or from_systemd
        or os.path.join(_xdg("XDG_STATE_HOME", "~/.local/state"), "agentd")
    )


def socket_path() -> str:
    runtime = _path("XDG_RUNTIME_DIR")
    folder = os.path.join(runtime, "agentd") if runtime else home()
    return _path("AGENTD_SOCKET") or os.path.join(folder, "agentd.sock")


@contextmanager
def socket_address(path: str) -> Iterator[str]:
    """An address for `path` that fits a unix socket, however deep its folder is."""
    if len(os.fsencode(path)) <= LONGEST_ADDRESS:
        yield path
        return
    folder = os.open(os.path.dirname(path) or ".", os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(path)}"
    finally:
        os.close(folder)


def _path(variable: str) -> str | None:
    value = os.environ.get(variable)
    return os.path.abspath(os.path.expanduser(value)) if value else None


def _xdg(variable: str, default: str) -> str:
    return _path(variable) or os.path.expanduser(default)
