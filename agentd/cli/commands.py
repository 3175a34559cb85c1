"""How a command joins the parser."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable

TWO_OUTPUTS, THREE_OUTPUTS = ("text", "json"), ("text", "json", "jsonl")
TURN_OUTPUTS = (*THREE_OUTPUTS, "ag-ui")
STREAMED_OUTPUTS = ("jsonl", "ag-ui")


class Commands:
    def __init__(self, parser: ArgumentParser, path: str = "agentd", *, required: bool = True) -> None:
        self._parsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=required)
        self._path = path

    def add(
        self,
        name: str,
        command: Callable[[Namespace], int],
        summary: str,
        example: str,
        outputs: tuple[str, ...] = (),
    ) -> ArgumentParser:
        sub = self._parsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  {self._path} {name} {example}".rstrip(),
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        sub.set_defaults(command=command)
        if outputs:
            sub.add_argument("--output", choices=outputs, default="text", help="default: text")
        return sub

    def group(self, name: str, summary: str) -> "Commands":
        return Commands(self._parsers.add_parser(name, help=summary), f"{self._path} {name}")
