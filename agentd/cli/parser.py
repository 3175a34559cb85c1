"""The command line, from the modules that each `register` a family of commands."""

import re
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from agentd import __version__
from agentd.cli.commands import Commands, parsers_under
from agentd.cli.exits import USAGE

_FAMILIES = (
    "turns chat basics console traces usage forks rewind replay agents "
    "workspaces schedules bridges models plugins hooks init service storage doctor completion"
).split()
# Scripts call these over and over, and to load the other families would double their time.
_ALONE = {"run": ["turns"], "wait": ["turns"]}
_GROUPS = {
    "start here": "run chat serve status init doctor",
    "turns and sessions": "wait steer cancel attach sessions show trace usage console",
    "approvals and policy": "approvals approve deny answer mode policy trust judge",
    "going back": "fork rewind replay",
    "agents and models": "agent workspace schedule prompt models quota plugin",
    "other programs": "acp mcp hooks hook schema completion",
    "operations": "service worker backup export import migrate",
}


class _Root(ArgumentParser):
    commands: Commands

    def format_help(self) -> str:
        summaries = self.commands.summaries()
        lines = [self.format_usage(), self.description or ""]
        for title, names in _GROUPS.items():
            lines += ["", f"{title}:", *(f"    {name:<12}{summaries[name]}" for name in names.split())]
        return "\n".join([*lines, "", "`agentd COMMAND --help` has a command's flags and an example.", ""])

    def parse_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        """argparse reports leftover words as the root's, with nothing about the command that they follow."""
        arguments, extra = self.parse_known_args(args, namespace)
        if extra:
            line = " ".join([self.prog, *(args or ()), ""])
            parser = [self, *(one for one in parsers_under(self) if line.startswith(f"{one.prog} "))][-1]
            self.exit(USAGE, f"{parser.prog}: {_leftover(parser, extra)}\n")
        return arguments

    def error(self, message: str) -> NoReturn:
        """In place of argparse's list of every command."""
        if unknown := re.search(r"invalid choice: '(.*?)'(?: \(choose|, maybe)", message):
            from difflib import get_close_matches

            near = get_close_matches(unknown[1], self.commands.summaries(), n=1, cutoff=0.7)
            hint = f"did you mean {near[0]!r}?" if near else "`agentd --help` lists them"
            if " " in unknown[1]:
                hint = 'a prompt goes after `run`, as in agentd run "..."'
            message = f"unknown command {unknown[1]!r}; {hint}"
        elif message.endswith("required: COMMAND"):
            self.exit(USAGE, self.format_help())
        super().error(message)


def _leftover(parser: ArgumentParser, words: Sequence[str]) -> str:
    from difflib import get_close_matches

    flag = next((word.partition("=")[0] for word in words if word.startswith("-")), None)
    if flag is None:
        return f"unexpected {' '.join(words)!r}; put text of several words in quotes, or see --help"
    near = get_close_matches(flag, parser._option_string_actions.keys() - {flag}, n=2, cutoff=0.7)
    hint = f"did you mean {' or '.join(map(repr, near))}?" if near else f"see `{parser.prog} --help`"
    return f"unknown flag {flag!r}; {hint}"


def build_parser(command: str = "") -> ArgumentParser:
    """It may know only that command."""
    parser = _Root(prog="agentd", description="Run AI agents unattended.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"agentd {__version__}")
    parser.commands = Commands(parser)
    for family in _ALONE.get(command, _FAMILIES):
        import_module(f"agentd.cli.{family}").register(parser.commands)
    return parser
