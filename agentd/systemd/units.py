"""The files of an installation: the templates, with this machine's paths filled in."""

import os
import re
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from agentd import places
from agentd.systemd.quoting import command_line, literal, word

OLDEST_SYSTEMD = 247  # for LoadCredential=. An older one ignores that line, and so gives the daemon no key
SERVICE, SOCKET = "agentd.service", "agentd.socket"
WORKER, ANY_WORKER = "agentd-worker@.service", "agentd-worker@*.service"
SYSUSERS, TMPFILES = "/etc/sysusers.d/agentd.conf", "/etc/tmpfiles.d/agentd.conf"
SYSTEM_KEYS = "/etc/agentd/keys"

_TEMPLATES = Path(__file__).with_name("templates")  # in a checkout, a link to config/systemd
_SYSTEM_TEMPLATES = {
    f"/etc/systemd/system/{SERVICE}": SERVICE,
    f"/etc/systemd/system/{SOCKET}": SOCKET,
    f"/etc/systemd/system/{WORKER}": WORKER,
    SYSUSERS: "sysusers.conf",
    TMPFILES: "tmpfiles.conf",
}


def own_command() -> list[str]:
    script = os.path.join(sysconfig.get_path("scripts"), "agentd")
    return [script] if os.access(script, os.X_OK) else [sys.executable, "-P", "-m", "agentd"]


def paths(*, user: bool) -> list[str]:
    folder, names = os.path.join(places.config_home(), "systemd", "user"), (SERVICE, SOCKET, WORKER)
    return [os.path.join(folder, name) for name in names] if user else [*_SYSTEM_TEMPLATES]


def files(command: Sequence[str], *, user: bool) -> dict[str, str]:
    """Each path's text. Raises ValueError."""

    def start(path: str) -> dict[str, str]:
        return {"ExecStart=": command_line([*command, "worker" if path.endswith(WORKER) else "serve"])}

    if not user:
        return {path: _filled(f"system/{name}", start(path)) for path, name in _SYSTEM_TEMPLATES.items()}
    texts = {
        path: _filled(f"user/{os.path.basename(path)}", start(path) | _users_places())
        for path in paths(user=True)
    }
    keys = literal(user_keys())
    return {path: text.replace(":%h/.local/state/agentd/keys/", f":{keys}/") for path, text in texts.items()}


def workers(count: int) -> list[str]:
    return [WORKER.replace("@", f"@{number}") for number in range(1, count + 1)]


def enabled_workers(folder: Path) -> list[str]:
    return sorted({link.name for link in folder.glob(f"*.wants/{ANY_WORKER}")})


def user_keys() -> str:
    """Inside agentd's home, which no command can see."""
    return os.path.join(places.home(), "keys")


def _users_places() -> dict[str, str]:
    """The manager does not have the shell's variables, so the units name the places that the shell uses."""
    config = ("XDG_CONFIG_HOME", places.config_home())
    if os.environ.get("AGENTD_CONFIG"):
        config = ("AGENTD_CONFIG", places.config_candidates()[0])
    settings = {
        "Environment=AGENTD_HOME=": word(f"AGENTD_HOME={places.home()}"),
        "Environment=XDG_CONFIG_HOME=": word("=".join(config)),
        "Symlinks=": word(os.path.join(places.home(), "agentd.sock")),
    }
    if os.environ.get("AGENTD_SOCKET"):
        socket = _listenable(places.socket_path())
        settings["Environment=AGENTD_SOCKET="] = word(f"AGENTD_SOCKET={socket}")
        settings |= {"ListenStream=": literal(socket), "Symlinks=": ""}
    return settings


def version_warning(version: str) -> str | None:
    """`version` is the manager's own word, such as 252.39-1~deb12u2 or v255."""
    if not (number := re.search(r"\d+", version)) or int(number[0]) >= OLDEST_SYSTEMD:
        return None
    return (
        f"systemd {number[0]} cannot load the keys directory, which needs {OLDEST_SYSTEMD}. "
        "Give the keys with EnvironmentFile= in a drop-in instead"
    )


def _listenable(path: str) -> str:
    # systemd 252 loses a socket at its next daemon-reload if it has to escape the path.
    if len(path) > places.LONGEST_ADDRESS or not path.isascii() or re.search(r"[\"'\\]", path):
        raise ValueError(
            f"systemd cannot keep a socket at {path}; unset AGENTD_SOCKET, or give it at most "
            f"{places.LONGEST_ADDRESS} ASCII characters, with no quote or backslash"
        )
    return path


def _filled(template: str, settings: dict[str, str]) -> str:
    """Each line that starts with a key of `settings` gets that key's value."""

    def fill(line: re.Match[str]) -> str:
        return f"{line[1].partition('=')[0]}={settings[line[1]]}"

    starts = "|".join(map(re.escape, settings))
    return re.sub(f"^({starts}).*", fill, (_TEMPLATES / template).read_text("utf-8"), flags=re.MULTILINE)
