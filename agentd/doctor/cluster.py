"""Temporal, the workers that poll it, and the storage that they share."""

import os
from collections.abc import Iterator

from anyio import to_thread

from agentd.container.doctor import check_queues
from agentd.doctor.finding import Finding, Status
from agentd.doctor.socket import Daemon
from agentd.systemd.credentials import environment
from ports.checkups import QueueCheckup
from ports.cluster import ClusterSettings
from ports.errors import AgentdError, UsageError

_START = "Run `agentd worker`, or `agentd service install --workers N`"


async def check_cluster(cluster: ClusterSettings, daemon: Daemon | None) -> list[Finding]:
    storage = await to_thread.run_sync(list[Finding], _storage(cluster))
    try:
        queues = await check_queues(cluster, await to_thread.run_sync(environment))
    except AgentdError as error:
        failure = Finding.of_error("cluster", error)
        is_this_shells = daemon is not None and isinstance(error, UsageError)
        return [failure.excused("The daemon has keys of its own.") if is_this_shells else failure, *storage]
    return [*_temporal(cluster), *_workers(cluster, queues), *storage]


def _temporal(cluster: ClusterSettings) -> Iterator[Finding]:
    how = "over TLS" if cluster.uses_tls else "without TLS"
    yield _found("ok", f"Temporal answers at {cluster.temporal} {how}, with namespace {cluster.namespace}")
    if not (cluster.api_key_env or cluster.tls.key_file):
        detail = "Temporal asked for no key or certificate, so a command with the network could stall turns"
        yield _found("warn", detail, "Require one there, and set cluster.api_key_env or cluster.tls.")
    elif not cluster.uses_tls:
        yield _found("warn", "the API key is sent unencrypted", "Remove `enabled = false` from cluster.tls.")


def _workers(cluster: ClusterSettings, queues: QueueCheckup) -> Iterator[Finding]:
    queue, host = cluster.task_queue, cluster.host_name
    if not queues.shared:
        fix = f"{_START}, with the same cluster.namespace and cluster.task_queue."
        yield _found("fail", f"no worker polls the queue {queue}, so every turn waits", fix)
        return
    yield _found("ok", f"workers that polled {queue} lately: {queues.shared}; on {host}: {queues.this_host}")
    if not queues.this_host:
        detail = f"no worker on {host} has room, so its turns outside cluster.shared_workspaces wait"
        yield _found("warn", detail, f"{_START} here, unless every workspace is shared.")


def _storage(cluster: ClusterSettings) -> Iterator[Finding]:
    for path in cluster.shared_workspaces:
        if os.path.isdir(path):
            yield _found("ok", f"the shared workspace {path} is here")
        else:
            fix = "Mount it at that path on every host, or take it out of cluster.shared_workspaces."
            yield _found("fail", f"the shared workspace {path} is no directory that this user can reach", fix)


def _found(status: Status, detail: str, fix: str | None = None) -> Finding:
    return Finding("cluster", status, detail, fix)
