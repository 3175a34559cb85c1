"""A real daemon with a home of its own, which can be killed and started again, and a line to it."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from agentd.places import socket_address
from bench.waiting import holds_within

Json = dict[str, Any]

PATIENCE = 60.0


class Broken(Exception):
    """The run cannot go on."""


class Refused(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.kind: str = error["data"]["kind"]


class Daemon:
    def __init__(self, folder: Path, config: str) -> None:
        self.workspace, self.socket = folder / "project", folder / "agentd.sock"
        self._log = folder / "daemon.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "AGENTD_CONFIG": str(folder / "config.toml"),
            "AGENTD_HOME": str(folder / "state"),
            "AGENTD_SOCKET": str(self.socket),
        }
        self.workspace.mkdir(parents=True)
        (folder / "home").mkdir()
        (folder / "config.toml").write_text(config)

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @property
    def log(self) -> str:
        """Of the present life."""
        return self._log.read_text(errors="replace")

    def start(self) -> None:
        self._log.unlink(missing_ok=True)
        with self._log.open("wb") as log:
            command = [sys.executable, "-P", "-m", "agentd", "serve"]
            self._process = subprocess.Popen(command, env=self._env, stdin=subprocess.DEVNULL, stderr=log)

    def is_listening(self) -> bool:
        self.require_alive()
        return '"listening"' in self.log

    def until_listening(self) -> None:
        if not holds_within(self.is_listening, PATIENCE):
            raise Broken(f"the daemon did not start:\n{self.log[-2000:]}")

    def require_alive(self) -> None:
        if self._process and (code := self._process.poll()) is not None:
            raise Broken(f"the daemon exited by itself, with {code}:\n{self.log[-2000:]}")

    def kill(self) -> None:
        """SIGKILL, to its process alone."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait(PATIENCE)


class Line:
    """One connection. Unlike a client, it hides no restart: it raises OSError."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(str(path)) as address:
                self.socket.connect(address)
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self._lines = self.socket.makefile("rb")

    def close(self) -> None:
        self._lines.close()
        self.socket.close()

    def receive(self) -> Json:
        line = self._lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the daemon closed the connection")
        message: Json = json.loads(line)
        return message

    def call(self, method: str, **params: object) -> Json:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        answer = self.receive()
        if "error" in answer:
            raise Refused(answer["error"])
        result: Json = answer["result"]
        return result

    def events(self, session_id: str) -> list[Json]:
        events: list[Json] = []
        while page := self.call("session/events", session_id=session_id, after=len(events))["events"]:
            events += page
        return events

    def working_sandbox(self) -> str:
        sandbox = self.call("daemon/status")["sandbox"]
        if problem := sandbox.get("problem"):
            raise Broken(problem)
        return str(sandbox["kind"])
