"""`agentd plugin`."""

from agentd.cli.commands import Commands


def register(commands: Commands) -> None:
    commands.group("plugin", "add, list, trust, update or remove plug-ins")
