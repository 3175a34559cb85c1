"""A real PostgreSQL and a real Temporal, on loopback, each with a directory of its own."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.waiting import until

PASSWORD = "dummy-database-password"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _program(name, fix, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found, f"{name} is not installed: {fix}"
    return found


class _Server:
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="agentd-server-")), free_port()
        self.process, self.as_user = None, {}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, **self.options())
        until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self, how=None):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait(60)

    def options(self):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        return {"env": env, "cwd": self.folder, "stdin": subprocess.DEVNULL, **self.as_user}

    def succeeds(self, *command):
        return subprocess.run(command, capture_output=True, **self.options()).returncode == 0


class Postgres(_Server):
    stop_signal = signal.SIGINT  # SIGQUIT is a crash

    def __init__(self):
        super().__init__()
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.bin = Path(_program("initdb", "apt install postgresql", *versions)).resolve().parent
        self.url = f"postgresql://agentd@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # which it refuses
            nobody = pwd.getpwnam("nobody")
            self.as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        create = "-D data -U agentd -E UTF8 --locale C -A scram-sha-256 --pwfile password --no-sync"
        subprocess.run(
            [self.bin / "initdb", *create.split()], check=True, capture_output=True, **self.options()
        )

    def command(self):
        return [
            self.bin / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            "-N",
            "200",
        ]

    def is_ready(self):
        return self.succeeds(self.bin / "pg_isready", "-h", "127.0.0.1", "-p", str(self.port), "-U", "agentd")

    def journal(self, schema):
        """The config's table, for a journal of its own."""
        return {"url": f"{self.url}?password={PASSWORD}", "schema_name": schema}


def run_sql(journal, statement, *parameters):
    """`journal` is the config's table."""
    import psycopg

    with psycopg.connect(journal["url"], options=f"-c search_path={journal['schema_name']}") as db:
        rows = db.execute(statement, parameters or None)
        return rows.fetchall() if rows.description else []


class Temporal(_Server):
    def __init__(self):
        self.program = _program("temporal", "micromamba install -c conda-forge temporalio-cli")
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"

    def command(self):
        options = f"--headless --ip 127.0.0.1 --port {self.port} --db-filename temporal.db --log-level warn"
        return [self.program, "server", "start-dev", *options.split()]

    def is_ready(self):
        question = f"operator namespace describe -n default --address {self.address} --command-timeout 2s"
        return self.succeeds(self.program, *question.split())
