"""The MCP servers of the config, of bundles and of a trusted `.mcp.json`. None is started or reached."""

from pathlib import Path

from agentd.container.doctor import check_mcp_servers
from agentd.doctor.finding import Finding
from agentd.doctor.socket import Daemon
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.errors import UsageError


def check_mcp(settings: Settings, daemon: Daemon | None, home: Path, cwd: str) -> list[Finding]:
    try:
        found = check_mcp_servers(settings, environment(), home, cwd)
    except UsageError:  # of the config or the keys, which their own checks report
        return []
    findings = []
    if found.sound:
        findings.append(Finding("mcp", "ok", f"not started, but lacking nothing: {', '.join(found.sound)}"))
    for name, problem in found.problems.items():
        finding = Finding.of_error("mcp", f"{name}: {problem}")
        if name not in found.configured:
            finding = finding.excused("It is from .mcp.json, so a turn may bring its own PATH and variables.")
        findings.append(finding.excused("The daemon has its own PATH and variables.") if daemon else finding)
    to_trust, to_mend = "Run that command if you trust what the file asks for.", "Mend that file."
    return findings + [
        Finding("mcp", "warn", notice, to_trust if "agentd trust" in notice else to_mend)
        for notice in found.notices
    ]
