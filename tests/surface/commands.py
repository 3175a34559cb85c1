"""The command line."""

import json
from argparse import _AppendAction, _SubParsersAction

from agentd.cli import exits, workspaces
from agentd.cli.commands import parsers_under
from agentd.cli.parser import build_parser
from tests.surface.facts import default, line


def cli():
    root = build_parser()
    for parser in (root, *parsers_under(root)):
        yield line(parser.prog, ["command", *["runs"] * bool(parser.get_default("command"))])
        yield from _arguments(parser)
    yield line("agentd workspace VERB", map(json.dumps, workspaces._SHOW))
    for status, code in {**exits.BY_STATUS, "usage": exits.USAGE}.items():
        yield line(f"exit {status}", [str(code)], output=True)


def _arguments(parser):
    own = [one for one in parser._actions if one.dest != "help" and not isinstance(one, _SubParsersAction)]
    for place, action in enumerate((one for one in own if not one.option_strings), 1):
        required = action.required and action.nargs not in ("?", "*")
        name = action.metavar or action.dest
        yield line(f"{parser.prog} #{place}", _takes(action), required=required, note=name)
    for action in own:
        for flag in action.option_strings:
            yield line(f"{parser.prog} {flag}", _takes(action), required=action.required)
            yield from default(f"{parser.prog} {flag}", action.default) if action.choices else ()
    for group in parser._mutually_exclusive_groups:
        if group.required:
            flags = [flag for action in group._group_actions for flag in action.option_strings]
            yield line(f"{parser.prog} one-of", flags, required=True)


def _takes(action):
    if action.nargs == 0:
        return ["switch"]
    many = action.nargs in ("*", "+") or isinstance(action, _AppendAction)
    return [*(map(json.dumps, action.choices) if action.choices else ["value"]), *["many"] * many]
