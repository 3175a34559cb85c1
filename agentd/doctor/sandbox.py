"""Which sandbox commands get, and what it cannot promise."""

from agentd.container.doctor import try_sandbox
from agentd.doctor.finding import Finding
from agentd.doctor.socket import Daemon
from agentd.settings import Settings

_BUBBLEWRAP = 'Install bubblewrap, permit it user namespaces, and set `[sandbox] kind = "auto"`.'
_FIXES = {
    "off": 'Set `[sandbox] kind = "auto"`, unless a container or a VM confines agentd.',
    "landlock": _BUBBLEWRAP,
    "bubblewrap": "A newer kernel closes most gaps. Until then, accept them or run agentd in a VM.",
}


async def check_sandbox(settings: Settings | None, daemon: Daemon | None) -> list[Finding]:
    if daemon and daemon.sandbox:  # a unit's hardening can make its trial differ from this shell's
        status, whose = daemon.sandbox, "in the daemon"
    elif settings:
        status, whose = await try_sandbox(settings.sandbox.kind), "here"
    else:
        status, whose = await try_sandbox("auto"), "here, with the default kind for want of a valid config"
    if status.problem:
        return [Finding("sandbox", "fail", f"the trial failed {whose}: commands are refused", status.problem)]
    headline = "commands run unconfined" if status.kind == "off" else f"{status.kind} passed its trial"
    detail = "\n".join((f"{headline} {whose}", *(f"- {gap}" for gap in status.gaps)))
    if status.gaps:
        findings = [Finding("sandbox", "warn", detail, _FIXES.get(status.kind, _BUBBLEWRAP))]
    else:
        findings = [Finding("sandbox", "ok", detail)]
    if status.problem_in_auto:
        needed = settings is not None and settings.policy.mode == "auto"
        detail = "that is a fallback, under which mode auto runs no commands"
        findings.append(Finding("sandbox", "fail" if needed else "warn", detail, status.problem_in_auto))
    return findings
