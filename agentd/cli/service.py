"""`agentd service`: installs and removes the systemd units."""

from agentd.cli.commands import Commands


def register(commands: Commands) -> None:
    commands.group("service", "install or remove the systemd units")
