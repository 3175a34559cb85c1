"""The journal: that it can be read, is whole, and has room to grow."""

from pathlib import Path

from agentd.container.archive import inspect_journal
from agentd.doctor.finding import Finding, Status
from agentd.doctor.socket import Daemon
from ports.archive import JournalHealth

_RESTORE = "Stop the daemon, and restore a copy made by `agentd backup`, or move it away to start afresh."
_OWNER = "Run as the user who owns it, correct its permissions, or set AGENTD_HOME elsewhere."


def check_journal(home: Path, daemon: Daemon | None) -> list[Finding]:
    health = inspect_journal(home)
    findings = _faults(health) or [_sound(health)]
    if daemon and not health.daemon:
        findings = [finding.excused("The daemon's turns do not use it.") for finding in findings]
        detail = "the daemon's own journal is elsewhere, or closed to this user"
        findings.append(_found("skipped", f"{detail}: to check it, run as its user with its AGENTD_HOME"))
    elif health.daemon and not daemon:
        fix = "If it listens elsewhere, set AGENTD_SOCKET to that. Otherwise read its log."
        findings.append(_found("warn", "a daemon holds this journal, but none answered on the socket", fix))
    return findings


def _faults(health: JournalHealth) -> list[Finding]:
    path, faults = health.path, []
    if not health.writable:
        faults.append(
            _found("fail", f"this user cannot {'write' if health.exists else 'create'} {path}", _OWNER)
        )
    elif health.error:
        faults.append(_found("fail", health.error, _RESTORE))
    if health.quick_check not in (None, "ok"):
        faults.append(_found("fail", f"{path} is damaged: {health.quick_check}", _RESTORE))
    if health.newer:
        detail = f"{path} has format {health.format_version}, from a newer agentd"
        faults.append(_found("fail", detail, "Upgrade agentd, or set AGENTD_HOME elsewhere."))
    if health.low_on_room:
        detail = f"the disk of {path} has {_megabytes(health.free_bytes)} free, so new turns are refused"
        faults.append(_found("fail", detail, "Free some space, and consider journal.retention_days."))
    return faults


def _sound(health: JournalHealth) -> Finding:
    room = f"{_megabytes(health.free_bytes)} free"
    if health.format_version is None:
        return _found("ok", f"the first turn will create {health.path}; {room}")
    detail = (
        f"{health.path} is sound: format {health.format_version}, {_megabytes(health.size_bytes)}; {room}"
    )
    if health.older:
        fix = "To be able to go back to an older agentd, run `agentd backup` first."
        return _found("warn", f"{detail}. Its next use upgrades the format", fix)
    return _found("ok", detail)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def _found(status: Status, detail: str, fix: str | None = None) -> Finding:
    return Finding("journal", status, detail, fix)
