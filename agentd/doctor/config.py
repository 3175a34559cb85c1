"""The operator's config, and the `.agentd` of the repository that the command is run in."""

import os
from pathlib import Path

from agentd.config import check_servable, config_file, load_settings
from agentd.container.gate import check_config as bounds_of
from agentd.container.notifications import check_notifications
from agentd.doctor.finding import Finding
from agentd.rpc.peers import group_id
from agentd.service.permissions import permitted_approver, permitted_mode
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.errors import MissingExtra, UsageError


def invalid(error: UsageError) -> Finding:
    if isinstance(error, MissingExtra):  # the config is right, and the installation lacks something
        return Finding.of_error("config", error)
    where = config_file() or "a config file"
    return Finding("config", "fail", str(error), f"Correct that in {where}, or in the AGENTD_ variables.")


def read_config() -> Settings | Finding:
    try:
        return load_settings()
    except UsageError as error:
        return invalid(error)


async def check_config(settings: Settings, home: Path) -> list[Finding]:
    try:
        await bounds_of(settings, home, "/")
        permitted_mode(settings.policy.mode, settings)
        permitted_approver(settings.policy.approver, settings, [settings.policy.approver])
        group_id(settings.daemon.socket_group)
        check_servable(settings)
    except UsageError as error:
        return [invalid(error)]
    path = config_file()
    return [Finding("config", "ok", f"{path} is valid" if path else "there is no file, so defaults apply")]


def check_targets(settings: Settings) -> list[Finding]:
    """Of notifications, for a config that is valid."""
    return [
        Finding.of_error("config", lack).excused("A daemon does not start without it.")
        for lack in check_notifications(settings, environment())
    ]


async def check_repository(settings: Settings, home: Path) -> list[Finding]:
    try:
        cwd = os.getcwd()
    except OSError:
        return [Finding("config", "warn", "the current directory no longer exists", "Change to another.")]
    try:
        bounds = await bounds_of(settings, home, cwd)
    except UsageError as error:
        return [
            Finding("config", "fail", str(error), "Correct that file. Turns here are refused until then.")
        ]
    if bounds.notices:
        to_trust, to_mend = "Run that command if you trust what the file asks for.", "Mend it, or disable it."
        return [
            Finding("config", "warn", notice, to_trust if "agentd trust" in notice else to_mend)
            for notice in bounds.notices
        ]
    return [
        Finding("config", "ok", f"{layer.directory}/.agentd/config.toml is valid")
        for layer in bounds.layers
        if layer.directory
    ]
