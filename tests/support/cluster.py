"""Front doors and workers as real processes. Each host has a home and a config of its own."""

import json

from bench.cluster.servers import run_sql
from tests.support.scripts import merged
from tests.support.site import Site
from tests.support.waiting import until


class Host(Site):
    def __init__(self, cluster, name):
        self.cluster, self.name, self.workers = cluster, name, []
        folder = cluster.folder / name
        folder.mkdir()
        super().__init__(cluster.server, folder)
        self.own_cwd, self.cwd = self.cwd, cluster.cwd

    def configure(self, **overrides):
        super().configure(**merged(merged(self.cluster.config, {"cluster": {"host": self.name}}), overrides))

    def work(self, *, wait=True, **env):
        log = self.folder / f"worker-{len(self.workers)}.log"
        with log.open("w") as file:
            worker = self.spawn("worker", env=env, stderr=file)
        worker.log = log
        self.workers.append(worker)
        return started(worker) if wait else worker


def started(worker):
    until(lambda: '"working"' in worker.log.read_text() or worker.poll() is not None)
    assert worker.poll() is None, worker.log.read_text()
    return worker


def logged(path, event):
    lines = (line for line in path.read_text().splitlines(keepends=True) if line.endswith("}\n"))
    return [entry for entry in map(json.loads, lines) if entry["event"] == event]


class Cluster:
    """`cwd` is on shared storage, and a host's `own_cwd` is not."""

    def __init__(self, server, folder, postgres, temporal, name):
        self.server, self.folder, self.postgres, self.temporal = server, folder, postgres, temporal
        self.name, self.cwd, self.hosts = name, folder / "shared", {}
        self.cwd.mkdir()
        self.config = {
            "journal": postgres.journal(name),
            "cluster": {
                "temporal": temporal.address,
                "task_queue": name,
                "shared_workspaces": [str(self.cwd)],
            },
        }

    def configure(self, **overrides):
        """Before any host is made."""
        self.config = merged(self.config, overrides)

    def host(self, name):
        if name not in self.hosts:
            self.hosts[name] = Host(self, name)
        return self.hosts[name]

    def door(self, name):
        host = self.host(name)
        host.daemon = host.serve()
        return host

    def workers(self, *hosts):
        return [started(worker) for worker in [self.host(name).work(wait=False) for name in hosts]]

    def worker_of(self, turn_id):
        """The one that started or resumed it last."""

        def find():
            found = [
                (entry["timestamp"], worker.pid, worker)
                for host in self.hosts.values()
                for worker in host.workers
                for event in ("turn.started", "turn.resumed")
                for entry in logged(worker.log, event)
                if entry["turn_id"] == turn_id
            ]
            return found and max(found)[-1]

        return until(find)

    def sql(self, statement, *parameters):
        return run_sql(self.config["journal"], statement, *parameters)

    def close(self):
        for host in self.hosts.values():
            host.close()
        for log in sorted(self.folder.glob("*/*.log")):  # pytest shows these only for a failure
            print(f"--- {log}\n{log.read_text()[-6000:]}")
