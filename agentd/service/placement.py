"""Which host of a cluster a turn must run on. Workspaces do not move."""

import os
from pathlib import PurePath

from anyio import to_thread

from agentd.service.requests import TurnRequest
from ports.agent_place import Place
from ports.bounds import Bounds
from ports.cluster import ClusterSettings
from ports.errors import UsageError
from ports.journal import Journal
from ports.modes import Mode
from ports.policy import Policy, Rules
from ports.turns import TurnSettings


async def pin_for(cwd: str, agent: Place | None, cluster: ClusterSettings) -> str | None:
    return await to_thread.run_sync(host_for, cwd, agent, cluster) if cluster.temporal else None


def host_for(cwd: str, agent: Place | None, cluster: ClusterSettings) -> str | None:
    """This host, unless every worker has those directories. Blocks."""
    if cluster.temporal is None:
        return None
    roots = [*map(os.path.realpath, cluster.shared_workspaces)]
    folders = (cwd, agent.state) if agent else (cwd,)
    is_shared = all(any(os.path.commonpath((one, root)) == root for root in roots) for one in folders)
    return None if is_shared else cluster.host_name


async def last_on_other_host(
    request: TurnRequest, session_id: str | None, cluster: ClusterSettings, journal: Journal
) -> TurnSettings | None:
    """The session's latest turn, if the request goes on in its workspace, and that is not on this host."""
    if cluster.temporal is None or session_id is None:
        return None
    last = await journal.latest_settings(session_id)
    if last is None or last.pinned_to in (None, cluster.host_name):
        return None
    return last if PurePath(request.cwd) == PurePath(last.cwd) else None


class OnThisHost:
    """The policy port of a worker, which was promised a workspace by a front door."""

    def __init__(self, policy: Policy, host: str) -> None:
        self._policy, self._host = policy, host

    async def rules_for(self, cwd: str, mode: Mode, bounds: Bounds) -> Rules:
        if not await to_thread.run_sync(os.path.isdir, cwd):
            raise UsageError(
                f"the worker on host {self._host} has no directory {cwd}; mount it there, or take it out of"
                " cluster.shared_workspaces so that its turns stay on the host that accepts them"
            )
        return await self._policy.rules_for(cwd, mode, bounds)
