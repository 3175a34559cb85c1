"""`agentd schedule`."""

from agentd.cli.commands import Commands


def register(commands: Commands) -> None:
    pass
