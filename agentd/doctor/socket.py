"""The socket, and the daemon behind it."""

import os
import stat
from contextlib import closing

import msgspec

from agentd import __version__, places
from agentd.client import Disconnected, NoDaemon, RpcError, _wire
from agentd.client._channel import Channel
from agentd.config import config_file
from agentd.doctor.finding import Finding, Status
from agentd.rpc.protocol import PROTOCOL_VERSION
from ports.sandbox import SandboxStatus
from ports.values import Value

_LONGEST_NAME = places.LONGEST_ADDRESS - len("/proc/self/fd/9999/")
_ACCESS = "Run as the daemon's user, or join its daemon.socket_group and log in again."
_RESTART = "Read the daemon's log (`journalctl --user -u agentd` under systemd), and restart it."
_STANDALONE = "so commands run in their own process"


class Daemon(Value, frozen=True):
    """As much of daemon/status as any version can be expected to give."""

    version: str
    protocol: int
    pid: int | None = None
    config: str | None = None
    model: str | None = None
    sandbox: SandboxStatus | None = None

    @property
    def shares_config(self) -> bool:
        ours = config_file()
        return (ours and os.path.realpath(ours)) == (self.config and os.path.realpath(self.config))


def check_socket(path: str, timeout: float) -> tuple[list[Finding], Daemon | None]:
    findings = []
    if (length := len(os.fsencode(path))) > places.LONGEST_ADDRESS:
        fix = f"Set AGENTD_SOCKET to a path of at most {places.LONGEST_ADDRESS} bytes."
        if len(os.fsencode(os.path.basename(path))) > _LONGEST_NAME:
            return [_found("fail", f"{path} is too long for a socket", fix)], None
        detail = f"{path} has {length} bytes: agentd copes, but it is too long for systemd and other clients"
        findings.append(_found("warn", detail, fix))
    try:
        mode = (os.stat(path) if os.path.exists(path) else os.lstat(path)).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return [*findings, _absent(path)], None
    except OSError as error:
        return [*findings, _found("fail", f"cannot reach {path}: {error.strerror}", _ACCESS)], None
    if not stat.S_ISSOCK(mode):
        fix = "Move it away, or set AGENTD_SOCKET elsewhere."
        return [*findings, _found("fail", f"{path} exists and is not a socket", fix)], None
    if mode & stat.S_IWOTH:
        detail = f"every user can connect to {path}, though the daemon refuses strangers"
        findings.append(_found("warn", detail, "Remove that with `chmod o=`, or set the unit's SocketMode."))
    answer = _ask(path, timeout)
    if isinstance(answer, Finding):
        return [answer, *findings], None
    return [*_about(answer, path), *findings], answer


def _absent(path: str) -> Finding:
    folder = os.path.dirname(path)
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        detail = f"there is no daemon at {path}, and this user cannot create a socket in {folder}"
        return _found("warn", detail, "Start the service that owns it, or set AGENTD_SOCKET elsewhere.")
    return _found("ok", f"there is no daemon at {path}, {_STANDALONE}")


def _ask(path: str, timeout: float) -> Daemon | Finding:
    try:
        connection = _wire.connect(path, timeout)
    except NoDaemon:
        fix = "Start `agentd serve`, which replaces it, or delete it."
        return _found("warn", f"{path} is stale: its daemon has gone, {_STANDALONE}", fix)
    except ConnectionError as error:
        return _found("fail", str(error), _RESTART if os.access(path, os.W_OK) else _ACCESS)
    try:
        with closing(Channel(connection)) as channel:
            return msgspec.convert(channel.call("daemon/status", {}, timeout), Daemon)
    except _wire.Unanswered:
        return _found("fail", f"{path} accepts, but nothing answered within {timeout:g} s", _RESTART)
    except Disconnected:
        return _found("fail", f"{path} accepts, and then hangs up", _RESTART)
    except RpcError as error:
        fix = _ACCESS if error.kind == "forbidden" else _RESTART
        return _found("fail", f"the daemon at {path} refused: {error}", fix)
    except (ValueError, KeyError, TypeError):
        return _found("fail", f"what answers at {path} is not agentd", "Set AGENTD_SOCKET elsewhere.")


def _about(daemon: Daemon, path: str) -> list[Finding]:
    config = daemon.config or "no config file"
    detail = (
        f"daemon {daemon.version} (pid {daemon.pid}) answers at {path}\n"
        f"Turns use its config ({config}) and its keys. This shell's apply only with --standalone."
    )
    findings = [_found("ok", detail)]
    if (daemon.version, daemon.protocol) != (__version__, PROTOCOL_VERSION):
        detail = (
            f"the daemon is version {daemon.version} (protocol {daemon.protocol}), "
            f"and this command is {__version__} (protocol {PROTOCOL_VERSION})"
        )
        fix = "Restart the daemon from this installation, or use the command from its own."
        findings.append(_found("warn" if daemon.protocol == PROTOCOL_VERSION else "fail", detail, fix))
    if not daemon.shares_config:
        detail = f"the daemon has {config}, but {config_file() or 'no config file'} was checked here"
        fix = (
            f"To check the daemon's, set AGENTD_CONFIG={daemon.config}."
            if daemon.config
            else "Restart the daemon with AGENTD_CONFIG naming the file."
        )
        findings.append(_found("warn", detail, fix))
    if daemon.model is None:
        fix = "Put `model` in the daemon's config and reload it, or give it a provider's key and restart it."
        findings.append(_found("warn", "the daemon has no default model, so each turn must name one", fix))
    return findings


def _found(status: Status, detail: str, fix: str | None = None) -> Finding:
    return Finding("socket", status, detail, fix)
