"""All the checks. One that fails stops only those that depend on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import get_args

import anyio

from agentd import places
from agentd.config import may_name_postgres
from agentd.doctor.agents import check_agents
from agentd.doctor.cluster import check_cluster
from agentd.doctor.config import check_config, check_repository, check_targets, read_config
from agentd.doctor.finding import Check, Finding
from agentd.doctor.journal import check_journal
from agentd.doctor.mcp import check_mcp
from agentd.doctor.models import check_models, unchecked
from agentd.doctor.postgres import check_postgres
from agentd.doctor.sandbox import check_sandbox
from agentd.doctor.socket import Daemon, check_socket
from agentd.doctor.vendors import check_vendors
from agentd.logs import default_to_standard_logging
from agentd.settings import Settings
from ports.errors import root_cause


def examine(*, offline: bool, timeout: float) -> list[Finding]:
    default_to_standard_logging()
    findings: list[Finding] = []
    home, daemon, settings = Path(places.home()), None, read_config()
    with _contained("socket", findings):
        about_socket, daemon = check_socket(places.socket_path(), timeout)
        findings += about_socket
    if isinstance(settings, Finding):
        local = [settings, *unchecked("the config is invalid")]
    else:
        local = _local(settings, daemon, home, offline, timeout)
    if daemon and not daemon.shares_config:
        local = [finding.excused("The daemon has another config.") for finding in local]
    findings += local
    if isinstance(settings, Settings) and any(f[:2] == ("config", "ok") for f in local):
        with _contained("config", findings):
            findings += anyio.run(check_repository, settings, home)
            findings += [] if daemon else check_targets(settings)
    with _contained("sandbox", findings):
        findings += anyio.run(check_sandbox, settings if isinstance(settings, Settings) else None, daemon)
    with _contained("journal", findings):
        if isinstance(settings, Settings) and settings.journal.url:
            findings += anyio.run(check_postgres, settings, daemon)
        elif isinstance(settings, Finding) and may_name_postgres():
            findings.append(Finding("journal", "skipped", "the config, which says where it is, is invalid"))
        else:
            findings += check_journal(home, daemon)
    return sorted(findings, key=lambda finding: get_args(Check).index(finding.check))


def _local(
    settings: Settings, daemon: Daemon | None, home: Path, offline: bool, timeout: float
) -> list[Finding]:
    """What follows from this shell's config."""
    config: list[Finding] = []
    models: list[Finding] = []
    others: list[Finding] = []
    unfit: set[str] = set()
    cwd = "/"
    with suppress(OSError):
        cwd = os.getcwd()
    with _contained("config", config):
        config += anyio.run(check_config, settings, home)
    with _contained("vendors", others):
        about_clis, unfit = anyio.run(check_vendors, settings, daemon, home, timeout)
        others += about_clis
    with _contained("agents", others):
        others += anyio.run(check_agents, settings, daemon, home)
    with _contained("mcp", others):
        others += check_mcp(settings, daemon, home, cwd)
    if settings.cluster.temporal:
        with _contained("cluster", others):
            others += anyio.run(check_cluster, settings.cluster, daemon)
    with _contained("model", models):
        models += anyio.run(
            partial(check_models, settings, daemon, unfit, cwd=cwd, offline=offline, timeout=timeout)
        )
    if any(finding.check == "config" for finding in models):  # its providers are part of it
        config = [finding for finding in config if finding.status != "ok"]
    return [*dict.fromkeys(config + models), *others]  # both can meet the same mistake


@contextmanager
def _contained(check: Check, findings: list[Finding]) -> Iterator[None]:
    try:
        yield
    except Exception as group:
        error = root_cause(group)
        # Only an OSError's text is sure to hold no key.
        cause = str(error) if isinstance(error, OSError) else type(error).__name__
        fix = "If that names no cause that you can remove, report it as a bug in agentd."
        findings.append(Finding(check, "fail", f"the check could not be made: {cause}", fix))
