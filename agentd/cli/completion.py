"""`agentd completion`."""

from argparse import Action, ArgumentParser, Namespace

from agentd.cli import terminal
from agentd.cli.commands import Commands, parsers_under

_EXAMPLE = """bash > ~/.local/share/bash-completion/completions/agentd

for the other shells:
  agentd completion zsh > ~/.zfunc/_agentd      (with ~/.zfunc in fpath, before compinit)
  agentd completion fish > ~/.config/fish/completions/agentd.fish"""


def register(commands: Commands) -> None:
    sub = commands.add("completion", completion, "print a shell's completion script", _EXAMPLE)
    sub.add_argument("shell", choices=("bash", "zsh", "fish"))


def completion(arguments: Namespace) -> int:
    from agentd.cli.parser import build_parser

    terminal.show(script(build_parser(), arguments.shell))
    return 0


def script(parser: ArgumentParser, shell: str) -> str:
    """Changes the parser, which is then no longer fit to parse."""
    import shtab

    for each in parsers_under(parser):
        for action in each._actions:
            _offer(action)
    return shtab.complete(parser, shell)


def _offer(action: Action) -> None:
    """The parser itself has no such choices, because the service gives the better error."""
    import shtab

    from agentd.cli.usage import DIMENSIONS
    from ports.modes import MODES

    choices = {"mode": MODES, "approver": ("prompt", "park", "judge", "block"), "by": DIMENSIONS}
    paths = {"DIR": shtab.DIRECTORY, "FILE": shtab.FILE, "PATH": shtab.FILE}
    if action.choices is None and action.nargs != 0:
        action.choices = choices.get(action.dest)
        if isinstance(action.metavar, str) and action.metavar in paths:
            vars(action)["complete"] = paths[action.metavar]
