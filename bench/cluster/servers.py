"""A real PostgreSQL and a real Temporal, on loopback, each with a directory of its own."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from bench.waiting import until

PASSWORD = "dummy-database-password"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def run_sql(journal: Mapping[str, str], statement: str, *parameters: object) -> list[Any]:
    """`journal` is the config's table."""
    import psycopg

    with psycopg.connect(journal["url"], options=f"-c search_path={journal['schema_name']}") as db:
        rows = db.execute(statement.encode(), parameters or None)
        return rows.fetchall() if rows.description else []


def _program(name: str, fix: str, *folders: Path) -> str:
    if found := shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]])):
        return found
    raise FileNotFoundError(f"{name} is not installed: {fix}")


class Server(ABC):
    stop_signal = signal.SIGTERM
    process: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="agentd-server-")), free_port()
        self.as_user: dict[str, Any] = {}

    @abstractmethod
    def command(self) -> list[str]: ...

    @abstractmethod
    def is_ready(self) -> bool: ...

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, **self.options())
        until(lambda: self.process.poll() is not None or self.is_ready())
        if self.process.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text())

    def stop(self, how: signal.Signals | None = None) -> None:
        self.process.send_signal(how or self.stop_signal)
        self.process.wait(60)

    def options(self) -> dict[str, Any]:
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        return {"env": env, "cwd": self.folder, "stdin": subprocess.DEVNULL, **self.as_user}

    def succeeds(self, program: str | Path, arguments: str) -> bool:
        done = subprocess.run([program, *arguments.split()], capture_output=True, **self.options())
        return done.returncode == 0


class Postgres(Server):
    stop_signal = signal.SIGINT  # SIGQUIT is a crash

    def __init__(self) -> None:
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.bin = Path(_program("initdb", "apt install postgresql", *versions)).resolve().parent
        super().__init__()
        self.url = f"postgresql://agentd@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # which it refuses
            nobody = pwd.getpwnam("nobody")
            self.as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = "-D data -U agentd -E UTF8 --locale C -A scram-sha-256 --pwfile password --no-sync"
        subprocess.run(
            [self.bin / "initdb", *options.split()], check=True, capture_output=True, **self.options()
        )

    def command(self) -> list[str]:
        return [str(self.bin / "postgres"), *f"-D data -h 127.0.0.1 -p {self.port} -N 200 -k".split(), ""]

    def is_ready(self) -> bool:
        return self.succeeds(self.bin / "pg_isready", f"-h 127.0.0.1 -p {self.port} -U agentd")

    def journal(self, schema: str) -> dict[str, str]:
        """The config's table, for a journal of its own."""
        return {"url": f"{self.url}?password={PASSWORD}", "schema_name": schema}


class Temporal(Server):
    def __init__(self) -> None:
        self.program = _program("temporal", "micromamba install -c conda-forge temporalio-cli")
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"

    def command(self) -> list[str]:
        options = f"--headless --ip 127.0.0.1 --port {self.port} --db-filename temporal.db --log-level warn"
        return [self.program, "server", "start-dev", *options.split()]

    def is_ready(self) -> bool:
        where = f"-n default --address {self.address} --command-timeout 2s"
        return self.succeeds(self.program, f"operator namespace describe {where}")
