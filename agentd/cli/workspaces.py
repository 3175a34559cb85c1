"""`agentd workspace`."""

from agentd.cli.commands import Commands


def register(commands: Commands) -> None:
    pass
