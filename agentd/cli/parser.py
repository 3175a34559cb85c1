"""The command line, from the modules that each `register` a family of commands."""

from argparse import ArgumentParser
from importlib import import_module

from agentd import __version__
from agentd.cli.commands import Commands

_FAMILIES = (
    "turns chat basics console traces usage forks rewind replay agents "
    "workspaces schedules bridges models plugins hooks init service storage doctor completion"
).split()
# Scripts call these over and over, and to load the other families would double their time.
_ALONE = {"run": ["turns"], "wait": ["turns"]}


def build_parser(command: str = "") -> ArgumentParser:
    """It may know only that command."""
    parser = ArgumentParser(prog="agentd", description="Run AI agents unattended.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"agentd {__version__}")
    commands = Commands(parser)
    for family in _ALONE.get(command, _FAMILIES):
        import_module(f"agentd.cli.{family}").register(commands)
    return parser
