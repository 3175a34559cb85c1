"""agentd as a user has it: the command, in real processes, with a home and a config of its own."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from agentd.client import Client
from agentd.places import socket_address
from tests.support.forker import Fork, can_fork
from tests.support.scripts import KEY, config_for
from tests.support.waiting import PATIENCE, until

COMMAND = [str(Path(sys.executable).with_name("agentd"))]


class Site:
    forks = True  # see `forker`

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.command = [*COMMAND]
        self.cwd, self.home = folder / "project", folder / "state"
        self.config, self.socket = folder / "config.toml", folder / "agentd.sock"
        self.cwd.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": os.environ["HOME"],
            "AGENTD_CONFIG": str(self.config),
            "AGENTD_HOME": str(self.home),
            "AGENTD_SOCKET": str(self.socket),
            "TEST_KEY": KEY,
        }
        self.client = Client(self.socket)
        self._cleanup = ExitStack()
        self.configure()

    def configure(self, **overrides):
        config = config_for(self.server, **overrides)
        self.config.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in config.items()))

    def spawn(self, *arguments, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"env": self.env | (env or {}), "cwd": self.cwd, "text": True, **pipes, **options}
        is_forked = self.forks and self.command == COMMAND and can_fork(options)
        process = (Fork if is_forked else subprocess.Popen)([*self.command, *arguments], **options)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def agentd(self, *arguments, env=None, stdin=None):
        process = self.spawn(*arguments, env=env, stdin=subprocess.PIPE)
        return finished(process, stdin)

    def serve(self, **env):
        self.log = self.folder / "daemon.log"
        with self.log.open("w") as log:
            daemon = self.spawn("serve", env=env, stderr=log)
        until(lambda: '"listening"' in self.log.read_text() or daemon.poll() is not None)
        assert daemon.poll() is None, self.log.read_text()
        return daemon

    def connect(self):
        return self._cleanup.enter_context(Wire(self.socket))

    def close(self):
        self._cleanup.close()


class Finished(subprocess.CompletedProcess):
    @property
    def frames(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    @property
    def result(self):
        return self.frames[-1]


def finished(process, stdin=None):
    stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
    assert "Traceback" not in (stderr or ""), stderr
    return Finished(process.args, process.returncode, stdout, stderr)


class Wire:
    """The socket, with no client in between."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        with socket_address(str(path)) as address:
            self.socket.connect(address)
        self._lines = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._lines.close()
        self.socket.close()

    def send(self, line):
        self.socket.sendall((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")

    def receive(self):
        line = self._lines.readline()
        return json.loads(line) if line else None

    def exchange(self, line):
        self.send(line)
        return self.receive()

    def call(self, method, **params):
        return self.exchange(request(method, **params))


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)
