"""The `agentd` command. Up to a live daemon, it imports only the standard library."""

import sys
from collections.abc import Sequence

from agentd.cli import exits, terminal
from agentd.cli.parser import build_parser
from agentd.client import RpcError


def main(argv: Sequence[str] | None = None) -> int:
    terminal.prepare()
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["agent"]:
        from agentd.cli.agents import verb_first

        words = verb_first(words)
    arguments = build_parser(*words[:1]).parse_args(words)
    try:
        code: int = arguments.command(arguments)
    except (exits.Exit, RpcError, ConnectionError) as error:
        terminal.progress(f"agentd: {error}")
        return exits.code_for_error(error)
    except KeyboardInterrupt:
        return exits.CANCELLED
    return code if terminal.output_arrived() else code or exits.FAILED
