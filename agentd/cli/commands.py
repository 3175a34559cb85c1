"""How a command joins the parser."""

from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter, _SubParsersAction
from collections.abc import Callable, Iterator

TWO_OUTPUTS, THREE_OUTPUTS = ("text", "json"), ("text", "json", "jsonl")
TURN_OUTPUTS = (*THREE_OUTPUTS, "ag-ui")
STREAMED_OUTPUTS = ("jsonl", "ag-ui")


class Commands:
    def __init__(self, parser: ArgumentParser, path: str = "agentd", *, required: bool = True) -> None:
        self._parsers = parser.add_subparsers(
            title="commands", metavar="COMMAND", required=required, parser_class=ArgumentParser
        )
        self._parser, self._path = parser, path

    def add(
        self,
        name: str,
        command: Callable[[Namespace], int],
        summary: str,
        example: str,
        outputs: tuple[str, ...] = (),
    ) -> ArgumentParser:
        sub = self._subparser(name, summary)
        sub.epilog = f"example:\n  {self._path} {name} {example}".rstrip()
        sub.set_defaults(command=command)
        if outputs:
            # A subcommand's default would overwrite the flag that its parent was given.
            default = SUPPRESS if self._parser.get_default("output") else "text"
            sub.add_argument("--output", choices=outputs, default=default, help="default: text")
        if self._parser.epilog is None and self._path != "agentd":  # a group's example is its first command's
            self._parser.epilog = "\n".join(sub.epilog.split("\n")[:2])
        return sub

    def group(self, name: str, summary: str) -> "Commands":
        return Commands(self._subparser(name, summary), f"{self._path} {name}")

    def summaries(self) -> dict[str, str]:
        return {action.dest: action.help or "" for action in self._parsers._get_subactions()}

    def _subparser(self, name: str, summary: str) -> ArgumentParser:
        return self._parsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )


def parsers_under(parser: ArgumentParser) -> Iterator[ArgumentParser]:
    """That of each command and subcommand."""
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for sub in action.choices.values():
                yield sub
                yield from parsers_under(sub)
