"""The vendors' agent CLIs. Only one that the config uses can fail."""

from pathlib import Path

from agentd.container.doctor import check_clis, used_clis
from agentd.doctor.finding import Finding
from agentd.doctor.socket import Daemon
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.accounts import CliCheckup, Fault
from ports.errors import UsageError


async def check_vendors(
    settings: Settings, daemon: Daemon | None, home: Path, timeout: float
) -> tuple[list[Finding], set[str]]:
    """With the CLIs on which nothing can run."""
    used = used_clis(settings)
    try:
        checkups = await check_clis(settings, environment(), home, timeout)
    except UsageError:  # which another check reports
        return [Finding("vendors", "skipped", "the config or the keys cannot be read")], used
    unfit = {one.cli for one in checkups if any(fault.fatal for fault in one.faults)}
    findings = []
    for one in checkups:
        if one.installed or one.cli in used:
            findings += [] if one.cli in unfit else [_sound(one)]
            findings += [_faulty(one.cli, fault, one.cli in used, daemon) for fault in one.faults]
    return findings, unfit


def _sound(checkup: CliCheckup) -> Finding:
    return Finding("vendors", "ok", f"{checkup.cli}: {'; '.join(checkup.facts)}")


def _faulty(cli: str, fault: Fault, is_used: bool, daemon: Daemon | None) -> Finding:
    finding = Finding("vendors", "fail" if fault.fatal else "warn", f"{cli}: {fault.detail}", fault.fix)
    if not is_used:
        return finding.excused("The config does not use it.")
    return finding.excused("The daemon may have its own.") if daemon and fault.of_login else finding
