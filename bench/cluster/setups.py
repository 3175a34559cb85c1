"""The same daemon on SQLite, on PostgreSQL, and as a front door with workers."""

import json
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bench.waiting import until

from ..compare.contenders import Agentd
from ..compare.daemon import AGENTD, environment, launched, once_answering
from ..compare.processes import cpu_seconds, ended
from ..compare.stage import Stage
from .servers import Postgres, Temporal, run_sql


@dataclass
class Setup:
    door: Agentd
    stack: ExitStack
    postgres: Postgres | None
    temporal: Temporal | None
    workers: dict[Path, subprocess.Popen[bytes]] = field(default_factory=dict)  # by log

    def add_worker(self) -> None:
        folder = self.door.folder
        with (log := folder / f"worker-{secrets.token_hex(4)}").open("wb") as file:
            process = subprocess.Popen([AGENTD, "worker"], env=environment(folder), cwd=folder, stderr=file)
        self.workers[log] = self.stack.enter_context(ended(process))
        until(lambda: '"working"' in log.read_text())

    def meters(self) -> dict[str, float]:
        """Milliseconds of CPU so far, and kilobytes."""
        read = {"Daemon or door, CPU": 1e3 * cpu_seconds(self.door.pid)}
        if self.workers:
            read["Worker, CPU"] = 1e3 * sum(cpu_seconds(worker.pid) for worker in self.workers.values())
        if self.temporal:
            read["Temporal, CPU"] = 1e3 * cpu_seconds(self.temporal.process.pid)
        if self.postgres:
            read["PostgreSQL, CPU"] = 1e3 * _cpu_with_children(self.postgres.process.pid)
            [(written,)] = run_sql(self.postgres.journal("public"), "SELECT pg_current_wal_lsn() - '0/0'")
            read["PostgreSQL, WAL"] = float(written) / 1e3
        return read


@contextmanager
def set_up(stage: Stage, postgres: Postgres | None, temporal: Temporal | None) -> Iterator[Setup]:
    name, lines = f"bench_{secrets.token_hex(4)}", ["limits.max_concurrent_turns = 1000"]
    if postgres:
        lines += [f"journal.{key} = {json.dumps(value)}" for key, value in postgres.journal(name).items()]
    if temporal:
        lines += [f'cluster.temporal = "{temporal.address}"', f'cluster.task_queue = "{name}"']
        lines += [f"cluster.shared_workspaces = [{json.dumps(str(stage.project))}]"]
    site = stage.site("openai-chat", 'sandbox.kind = "off"', "daemon.stop_grace = 0", *lines)
    with ExitStack() as stack:
        process = stack.enter_context(launched(site))
        door = Agentd(stage.model, process.pid, site, stage.project, once_answering(site, process))
        setup = Setup(door, stack, postgres, temporal)
        if temporal:
            setup.add_worker()
        yield setup


def _cpu_with_children(pid: int) -> float:
    total = cpu_seconds(pid)
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with suppress(OSError):
            total += cpu_seconds(int(child))
    return total
