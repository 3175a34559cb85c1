"""The operator's agent folders."""

import os
from pathlib import Path

from agentd.container.agents import operator_folders
from agentd.container.doctor import operator_agents
from agentd.doctor.finding import Finding
from agentd.doctor.socket import Daemon
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.errors import UsageError


async def check_agents(settings: Settings, daemon: Daemon | None, home: Path) -> list[Finding]:
    findings = _of_folders(settings)
    try:
        agents = await operator_agents(settings, environment(), home)
    except UsageError:  # of the config or the keys, which their own checks report
        return findings
    if sound := [agent.name for agent in agents if not agent.problem]:
        findings.append(Finding("agents", "ok", f"these can run: {', '.join(sound)}"))
    for agent in (agent for agent in agents if agent.problem):
        fix = f"Correct that in {agent.folder}. Its turns are refused until then."
        broken = Finding("agents", "fail", f"{agent.name}: {agent.problem}", fix)
        findings.append(
            broken.excused("The daemon may have a key that this shell lacks.") if daemon else broken
        )
    return findings


def _of_folders(settings: Settings) -> list[Finding]:
    expected = (top for top in operator_folders(settings) if settings.agent_folders or os.path.lexists(top))
    fix = "Create it, correct its permissions, or change agent_folders."
    return [
        Finding("agents", "warn", f"{top} is not a directory that this user can read", fix)
        for top in expected
        if not (os.path.isdir(top) and os.access(top, os.R_OK | os.X_OK))
    ]
