"""A real `systemd --user` and a real journald, in mount, pid and cgroup namespaces of their own.

/etc, /run and the other places that an installation touches are private, and go with the namespaces.
"""

import json
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.sandbox.support import require, unavailable
from tests.support.waiting import PATIENCE, until

AGENTD = str(Path(sys.executable).with_name("agentd"))
INSTALLATION = sorted({str(Path(__file__).parents[2]), sys.prefix, sys.base_prefix})
USER, UID = "tester", 54321
HOME = f"/home/{USER}"
_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_EMPTIED = ("/home", "/srv", "/var/lib", "/var/log", "/etc/systemd")
_TARGETS = ("basic", "sockets", "sysinit", "shutdown", "default", "multi-user", "network-online")

_SETUP = f"""
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /run/etc/upper /run/etc/work /run/stubs /run/empty
mkdir -p /run/credentials /run/systemd/system /run/systemd/journal
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work /etc
rm -rf /etc/agentd /etc/machine-id /etc/sysusers.d/agentd.conf /etc/tmpfiles.d/agentd.conf
tr -d - < /proc/sys/kernel/random/uuid > /etc/machine-id
echo '{USER}:x:{UID}:{UID}::{HOME}:/bin/sh' >> /etc/passwd
echo '{USER}:x:{UID}:' >> /etc/group
for name in {" ".join(_TARGETS)}; do
  printf '[Unit]\\nDefaultDependencies=no\\n' > /run/stubs/$name.target
done
"""
# As a named instance, journald leaves the kernel's log and its audit socket alone.
_START = f"""
install -d -o {UID} -g {UID} -m 700 {HOME} /run/user/{UID}
RUNTIME_DIRECTORY=/run/systemd/journal /lib/systemd/systemd-journald private &
until [ -S /run/systemd/journal/stdout ]; do sleep 0.02; done
mkdir /sys/fs/cgroup/manager
mount --make-rshared /run  # as PID 1 would: credentials are mounted from a child's namespace
touch /run/private-manager
"""


class Manager:
    """An ordinary user's manager or, with `system`, root's, with the system's directories as its own."""

    def __init__(self, folder, *, system=False):
        require("systemctl", "journalctl", "unshare", "nsenter", "setpriv", "findmnt")
        self.system, self.log = system, folder / "manager.log"
        self.shell = {"PATH": _PATH, "HOME": HOME, "XDG_RUNTIME_DIR": f"/run/user/{UID}"}
        self.units = "/etc/systemd/system" if system else f"{HOME}/.config/systemd/user"
        self._cleanup = ExitStack()

    def __enter__(self):
        with ExitStack() as cleanup:
            cgroup = cleanup.enter_context(_Cgroup())
            isolated = "unshare --cgroup --mount --pid --fork --kill-child --mount-proc".split()
            outer = subprocess.Popen(
                [
                    "sh",
                    "-c",
                    'echo $$ > "$0/cgroup.procs" && exec "$@"',
                    cgroup,
                    *isolated,
                    "sh",
                    "-ec",
                    self._script(),
                ],
                env={"PATH": _PATH},
                cwd="/",
                stdin=subprocess.PIPE,  # the namespaces end when it closes, even if the tests are killed
                stdout=cleanup.enter_context(self.log.open("w")),
                stderr=subprocess.STDOUT,
            )
            cleanup.enter_context(outer)
            self._outer = outer.pid
            until(lambda: outer.poll() is not None or self._answers())
            assert outer.poll() is None, self.log.read_text()
            if self.system:  # as PID 1 has it, so that another user's service can report
                self.run("chmod", "777", "/run/systemd/notify", root=True)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def spawn(self, *argv, root=False, env=None, cwd="/"):
        spaces = (f"--mount=/proc/{self._outer}/ns/mnt", f"--pid=/proc/{self._outer}/ns/pid_for_children")
        guard = ("sh", "-c", '[ -e /run/private-manager ] && cd "$0" && exec "$@"', cwd)
        process = subprocess.Popen(
            ["nsenter", *spaces, *guard, *(() if root else _AS_USER), *argv],
            env=({"PATH": _PATH} if root else self.shell) | (env or {}),
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        self._cleanup.callback(process.kill)
        return process

    def attempt(self, *argv, stdin=None, **options):
        process = self.spawn(*argv, **options)
        stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def run(self, *argv, **options):
        ended = self.attempt(*argv, **options)
        assert ended.returncode == 0, (argv, ended.stdout, ended.stderr)
        return ended.stdout

    def write(self, path, text):
        script = 'mkdir -p "${0%/*}" && cat > "$0"'
        self.run("sh", "-c", script, path, stdin=text, root=self.system)

    def exists(self, path):
        return self.attempt("test", "-e", path, root=True).returncode == 0

    def systemctl(self, *arguments, check=True):
        scope = () if self.system else ("--user",)
        return (self.run if check else self.attempt)("systemctl", *scope, *arguments, root=self.system)

    def show(self, name, unit="agentd.service"):
        return self.systemctl("show", "--value", "--property", name, unit).strip()

    def drop_in(self, *lines, name="test"):
        self.write(f"{self.units}/agentd.service.d/{name}.conf", "\n".join(["[Service]", *lines, ""]))
        self.systemctl("daemon-reload")

    def journal(self):
        """The daemon's entries, as (priority, message)."""
        shown = self.attempt("journalctl", "--namespace=*", "-t", "agentd", "-o", "json", "--all", root=True)
        entries = map(json.loads, shown.stdout.splitlines())
        return [(int(entry["PRIORITY"]), entry["MESSAGE"]) for entry in entries]

    def _answers(self):
        # Whatever enters a pid namespace first becomes its init, so look from outside until it is set up.
        if not os.path.exists(f"/proc/{self._outer}/root/run/private-manager"):
            return False
        return self.systemctl("is-active", "default.target", check=False).returncode == 0

    def _script(self):
        env = {
            "SYSTEMD_UNIT_PATH": f"{self.units}:/run/stubs",
            "SYSTEMD_GENERATOR_PATH": "/run/empty",
            "SYSTEMD_ENVIRONMENT_GENERATOR_PATH": "/run/empty",
        }
        # A user manager keeps StateDirectory= under one of these, by its version.
        as_system = {"XDG_RUNTIME_DIR": "/run", "XDG_CONFIG_HOME": "/var/lib", "XDG_STATE_HOME": "/var/lib"}
        env |= as_system if self.system else self.shell
        manager = ["env", *map("=".join, env.items()), *(() if self.system else _AS_USER)]
        manager += ["/lib/systemd/systemd", "--user", "--log-target=console"]
        joined = ["sh", "-c", 'echo $$ > /sys/fs/cgroup/manager/cgroup.procs && exec "$@"', "-", *manager]
        owner = 0 if self.system else UID
        return "\n".join(
            [
                "umask 022; mount -t tmpfs -o mode=755 tmpfs /run",
                _SETUP,
                *_emptying(),
                _START,
                f"chown -R {owner} /sys/fs/cgroup/manager",
                f"{shlex.join(joined)} &",
                "read -r _",
            ]
        )


_AS_USER = ("setpriv", f"--reuid={UID}", f"--regid={UID}", "--init-groups")


def _emptying():
    """Also opens a way to the installation, which may be in a directory that only root can enter."""
    closed = {str(up) for path in INSTALLATION for up in Path(path).parents if not up.stat().st_mode & 1}
    for number, path in enumerate(map(shlex.quote, INSTALLATION)):
        yield f"mkdir /run/kept{number}; mount --rbind {path} /run/kept{number}"
    for path in map(shlex.quote, sorted({*_EMPTIED, *closed})):
        yield f"mkdir -p {path}; mount -t tmpfs -o mode=755 tmpfs {path}"
    for number, path in enumerate(map(shlex.quote, INSTALLATION)):
        yield f"[ -e {path} ] || {{ mkdir -p {path}; mount --rbind /run/kept{number} {path}; }}"


class _Cgroup:
    def __enter__(self):
        mounts = subprocess.run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], capture_output=True, text=True)
        if os.geteuid() != 0 or not mounts.stdout:
            unavailable("a private systemd needs root and cgroup v2")
        self._path = Path(mounts.stdout.splitlines()[0], f"agentd-test-{os.getpid()}-{id(self):x}")
        self._path.mkdir()
        return self._path

    def __exit__(self, *_):
        until(self._removed)

    def _removed(self):
        for folder, _, _ in os.walk(self._path, topdown=False):
            with suppress(OSError):  # busy until its last process has gone
                os.rmdir(folder)
        return not self._path.exists()
