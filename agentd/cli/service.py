"""`agentd service`: installs and removes the systemd units."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agentd import places
from agentd.cli import terminal
from agentd.cli.commands import Commands
from agentd.cli.exits import FAILED, Exit
from agentd.client import NoDaemon, _wire

_MOST_WORKERS = 256
_MANAGER_PATIENCE = 120  # seconds; stopping the daemon waits for its grace


def register(commands: Commands) -> None:
    add = commands.group("service", "install or uninstall the systemd units").add
    sub = add("install", install, "write the systemd units, enable them and start the socket", "--user")
    _flags(sub, "overwrite")
    sub.add_argument("--print", action="store_true", help="print the files, and change nothing")
    sub.add_argument("--workers", type=int, metavar="N", help="also run this many of a cluster's workers")
    sub.add_argument("--no-door", action="store_true", help="with --workers: no daemon and no socket")
    summary = "stop the service and remove its units, but not the journal, the config or the keys"
    _flags(add("uninstall", uninstall, summary, "--user"), "remove")


def _flags(sub: ArgumentParser, verb: str) -> None:
    sub.add_argument("--user", action="store_true", help="for your own manager; default: the system's")
    sub.add_argument("--root", metavar="DIR", help="work under this directory, and leave systemd alone")
    sub.add_argument("--force", action="store_true", help=f"{verb} files that were edited")


def install(arguments: Namespace) -> int:
    from agentd.systemd import reach, stamps, units

    user, systemctl = arguments.user, _systemctl(arguments)
    with _explained(arguments):
        files = _chosen(units.files(units.own_command(), user=user), arguments)
        if not user and (obstacle := reach.obstacle(reach.installation())):
            terminal.progress(
                f"agentd: warning: the service will not start, because {obstacle}. "
                "Install agentd and its Python under /opt or /usr, or use --user"
            )
        if arguments.print:
            terminal.answer("\n".join(f"# {path}\n{text}" for path, text in files.items()))
            return 0
        _refuse_edited(arguments, files)
        version = _manager_version(arguments)
        if warning := units.version_warning(version or ""):
            terminal.progress(f"agentd: warning: {warning}")
        live = version is not None
        running = live and _succeeds([*systemctl, "is-active", units.SOCKET])
        if live and not running and not arguments.no_door:
            _refuse_other_daemon(places.socket_path() if user else places.SYSTEM_SOCKET)
        changed = [path for path, text in files.items() if stamps.write(_under_root(arguments, path), text)]
    for path in files:
        terminal.show(f"{'Wrote' if path in changed else 'Unchanged:'} {_under_root(arguments, path)}")
    steps = (
        []
        if user
        else [["systemd-sysusers", units.SYSUSERS], ["systemd-tmpfiles", "--create", units.TMPFILES]]
    )
    steps.append([*systemctl, "daemon-reload"])
    if not arguments.no_door:
        steps += [[*systemctl, "enable", units.SERVICE, units.SOCKET], [*systemctl, "start", units.SOCKET]]
    enabled = _enabled_workers(arguments)
    _carry_out([*steps, *_scaling(arguments, enabled)], live=live)
    stale = [units.SOCKET] * running + [units.ANY_WORKER] * bool(live and enabled)
    if stale and changed:
        terminal.show(f"To apply the change: {shlex.join([*systemctl, 'restart', *stale])}")
    terminal.show(_advice(units.user_keys() if user else units.SYSTEM_KEYS, arguments))
    return 0


def _chosen(files: dict[str, str], arguments: Namespace) -> dict[str, str]:
    """A worker's unit that is there already is kept up to date."""
    from agentd.systemd import units

    if not 0 <= (arguments.workers or 0) <= _MOST_WORKERS:
        raise Exit(f"--workers should be from 0 to {_MOST_WORKERS}; one for each core is plenty")
    if arguments.no_door and not arguments.workers:
        raise Exit("--no-door leaves nothing to run; add --workers N")

    def is_wanted(path: str) -> bool:
        if path.endswith(units.WORKER):
            return bool(arguments.workers) or os.path.lexists(_under_root(arguments, path))
        return not (arguments.no_door and path.endswith((units.SERVICE, units.SOCKET)))

    return {path: text for path, text in files.items() if is_wanted(path)}


def _enabled_workers(arguments: Namespace) -> list[str]:
    from agentd.systemd import units

    return units.enabled_workers(_under_root(arguments, units.paths(user=arguments.user)[0]).parent)


def _scaling(arguments: Namespace, enabled: Sequence[str]) -> Iterator[list[str]]:
    from agentd.systemd import units

    if arguments.workers is None:
        return
    systemctl, wanted = _systemctl(arguments), units.workers(arguments.workers)
    if surplus := [name for name in enabled if name not in wanted]:
        yield [*systemctl, "disable", "--now", *surplus]
    if wanted:  # without waiting, since their keys may be yet to come
        yield from ([*systemctl, "enable", *wanted], [*systemctl, "start", "--no-block", *wanted])


def uninstall(arguments: Namespace) -> int:
    from agentd.systemd import units

    systemctl = _systemctl(arguments)
    with _explained(arguments):
        paths = units.paths(user=arguments.user)
        present = [file for path in paths if os.path.lexists(file := _under_root(arguments, path))]
        if not present:
            terminal.show(f"Nothing to remove: there is no {_under_root(arguments, paths[0])}")
            return 0
        _refuse_edited(arguments, paths)
        names = [file.name for file in present if file.name in (units.SERVICE, units.SOCKET)]
        names += _enabled_workers(arguments)
        workers = [units.ANY_WORKER] * any(file.name == units.WORKER for file in present)
        if (live := _manager_version(arguments) is not None) and names:
            _carry_out([[*systemctl, "disable", "--now", *names]], live=True)
        if live and workers:  # those that were only started
            _carry_out([[*systemctl, "stop", *workers]], live=True)
        for file in present:
            for link in file.parent.glob(f"*.wants/{file.name.replace('@', '@*')}"):  # with no manager
                link.unlink()
            file.unlink(missing_ok=True)
            terminal.show(f"Removed {file}")
    stop = [] if live else [[*systemctl, "stop", units.SOCKET, units.SERVICE, *workers]]
    _carry_out([*stop, [*systemctl, "daemon-reload"]], live=live)
    return 0


def _advice(keys: str, arguments: Namespace) -> str:
    from agentd.systemd.units import workers

    names = ["agentd"] * (not arguments.no_door) + workers(arguments.workers or 0)
    key = shlex.quote(os.path.join(keys, "ANTHROPIC_API_KEY"))
    lines = [
        "",
        "The service does not see your shell's keys. Put each in a file named after its variable:",
        f"  (umask 077; mkdir -p {shlex.quote(keys)}; printenv ANTHROPIC_API_KEY > {key})",
        f"  {shlex.join([*_systemctl(arguments), 'restart', *names])}",
    ]
    if arguments.workers:
        lines.append("PGPASSWORD and TEMPORAL_API_KEY go there too. `agentd doctor` checks both servers.")
    if arguments.user:
        lines += ["To keep it running while you are logged out:", "  loginctl enable-linger"]
    elif not arguments.no_door:
        lines += [
            "Agents can write under /srv/agentd. Each client needs the group and the socket's path:",
            "  usermod -aG agentd USER",
            f"  export AGENTD_SOCKET={places.SYSTEM_SOCKET}",
        ]
    return "\n".join(lines)


def _refuse_edited(arguments: Namespace, paths: Iterable[str]) -> None:
    from agentd.systemd.stamps import is_edited

    files = (_under_root(arguments, path) for path in paths)
    if not arguments.force and (edited := [str(file) for file in files if is_edited(file)]):
        raise Exit(
            f"edited, or not written by agentd: {', '.join(edited)}; move the changes to a drop-in "
            f"({shlex.join(_systemctl(arguments))} edit agentd), then pass --force"
        )


def _refuse_other_daemon(path: str) -> None:
    """systemd would take the path from under it."""
    try:
        _wire.connect(path).close()
    except (NoDaemon, ConnectionError):
        return
    raise Exit(f"a daemon that systemd did not start is listening on {path}; stop it first")


def _systemctl(arguments: Namespace) -> list[str]:
    return ["systemctl", "--user"] if arguments.user else ["systemctl"]


def _under_root(arguments: Namespace, path: str) -> Path:
    return Path(arguments.root or "/", path.lstrip("/"))


def _manager_version(arguments: Namespace) -> str | None:
    """None if none answers. In a chroot, systemctl ignores the request and exits with 0."""
    asked = [*_systemctl(arguments), "show", "--property=Version"]
    answer = _run(asked)[1] if arguments.root is None else ""
    return answer.removeprefix("Version=") if answer.startswith("Version=") else None


def _carry_out(steps: Sequence[Sequence[str]], *, live: bool) -> None:
    if not live:
        terminal.show("systemd has not been told. Where it runs, finish with:")
    for step in steps:
        if live:
            succeeded, output = _run(step)
            if not succeeded:
                raise Exit(f"`{shlex.join(step)}` failed: {output}", FAILED)
        terminal.show(f"{'Ran' if live else ' '} {shlex.join(step)}")


def _succeeds(argv: Sequence[str]) -> bool:
    return _run(argv)[0]


def _run(argv: Sequence[str]) -> tuple[bool, str]:
    import subprocess

    try:
        ended = subprocess.run(
            argv, input="", capture_output=True, errors="replace", timeout=_MANAGER_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return ended.returncode == 0, (ended.stdout + ended.stderr).strip()


@contextmanager
def _explained(arguments: Namespace) -> Iterator[None]:
    if arguments.root == "":
        raise Exit("--root is empty; name a directory, or leave it out")
    try:
        yield
    except ValueError as error:
        raise Exit(str(error)) from None
    except OSError as error:
        needs_root = isinstance(error, PermissionError) and not arguments.user
        fix = "; run this as root, or pass --user" if needs_root else ""
        raise Exit(f"cannot change {error.filename or 'the units'}: {error.strerror}{fix}", FAILED) from None
