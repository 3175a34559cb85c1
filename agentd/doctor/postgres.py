"""A journal in PostgreSQL: that the server lets agentd in, keeps what it commits, and has room."""

from anyio import to_thread

from agentd.container.doctor import check_database
from agentd.container.servers import journal_place
from agentd.doctor.finding import Finding, Status
from agentd.doctor.socket import Daemon
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.checkups import DatabaseCheckup
from ports.errors import AgentdError

_BESIDES_THE_POOL = 5  # two for notices, two for scratchpads, and one for calls' output


async def check_postgres(settings: Settings, daemon: Daemon | None) -> list[Finding]:
    try:
        place = journal_place(settings)
        found = await to_thread.run_sync(lambda: check_database(settings, environment()))
    except AgentdError as error:
        failure = Finding.of_error("journal", error)
        return [failure.excused("The daemon reaches its journal, with its own keys.") if daemon else failure]
    faults = _faults(found, place, settings.journal.connections + _BESIDES_THE_POOL)
    if any(fault.status == "fail" for fault in faults):
        return faults
    state = f"format {found.format_version}" if found.format_version else "the first turn will create it"
    server = f"version {found.server}, a writable primary, {found.free_connections} connections free"
    return [_found("ok", f"{place}: {state}; {server}"), *faults]


def _faults(found: DatabaseCheckup, place: str, needed: int) -> list[Finding]:
    faults = [Finding.of_error("journal", found.unfit)] if found.unfit else []
    if found.format_version > found.newest_format:
        detail = f"{place} has format {found.format_version}, from a newer agentd"
        faults.append(_found("fail", detail, "Upgrade agentd."))
    elif 0 < found.format_version < found.newest_format:
        fix = "Back it up with pg_dump, and stop every older agentd that uses it."
        faults.append(_found("warn", f"its next use upgrades it from format {found.format_version}", fix))
    if not found.may_write:
        fix = "Make the user in journal.url the owner of the database, or of the schema."
        faults.append(_found("fail", f"this user cannot write {place}", fix))
    if not found.hears:
        fix = "Connect directly, or through a pooler in session mode. agentd needs session locks too."
        faults.append(_found("fail", "LISTEN hears nothing, as behind a pooler of transactions", fix))
    for name in found.unsafe:
        detail = f"{name} is off, so a power cut can lose accepted turns"
        faults.append(_found("warn", detail, "Turn it on in postgresql.conf."))
    if found.free_connections < needed:
        detail = f"{found.free_connections} connections are free, and another agentd may need {needed}"
        fix = "Raise max_connections, or the role's or the database's limit, or lower journal.connections."
        faults.append(_found("warn", detail, fix))
    if not found.needs_secret:
        detail = (
            "PostgreSQL asked for no password or certificate, so a command that reaches it could approve its "
            "own calls.\nOne with the network can reach its port, and one with no sandbox its socket."
        )
        fix = "Require scram-sha-256 on every line of pg_hba.conf, and set journal.password_env."
        faults.append(_found("warn", detail, fix))
    return faults


def _found(status: Status, detail: str, fix: str | None = None) -> Finding:
    return Finding("journal", status, detail, fix)
