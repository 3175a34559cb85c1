"""`agentd acp` and `agentd mcp`: other protocols on stdin and stdout."""

import os
from argparse import ArgumentParser, Namespace

from agentd.cli import flags, run
from agentd.cli.commands import Commands
from agentd.cli.exits import Exit, in_this_process
from agentd.cli.request import amount, count, start_params


def register(commands: Commands) -> None:
    sub = commands.add("acp", _acp, "be an editor's agent, over the Agent Client Protocol", "--mode plan")
    sub.add_argument("--agent", metavar="NAME", help="run as this agent")
    _turn_flags(sub)
    sub.set_defaults(cwd="/")  # each session names its own

    sub = commands.add("mcp", _mcp, "offer the agents as an MCP server", "--agent reviewer --mode readonly")
    sub.add_argument(
        "--agent",
        dest="agents",
        action="append",
        default=[],
        metavar="NAME",
        help="offer only this agent; repeatable",
    )
    sub.add_argument("--cwd", default=".", metavar="DIR", help="the workspace; default: here")
    _turn_flags(sub)
    sub.set_defaults(agent=None)


def _turn_flags(sub: ArgumentParser) -> None:
    flag = sub.add_argument
    flag("--model", metavar="PROVIDER/NAME", help="with an optional /low ... /max effort suffix")
    flag("--mode", help=flags.MODES)
    flag("--approver", help=flags.APPROVERS)
    flag("--max-steps", type=count, metavar="N", help="model calls in a turn")
    flag("--max-tokens", type=count, metavar="N", help="input and output, over a whole turn")
    flag("--max-cost", type=amount, metavar="USD", help="of a turn")
    flag("--timeout", type=amount, metavar="SECONDS", help="of a turn")
    flag("--env", action="append", default=[], metavar="NAME", help="pass this variable to commands")
    flag("--standalone", action="store_true", help="run in this process even if a daemon answers")
    run.add_reconnect_flag(sub)
    sub.set_defaults(
        prompt="",
        stdin=False,
        attach=[],
        schema=None,
        session=None,
        turn_id=None,
        task="answer",
        no_tools=False,
    )


def _acp(arguments: Namespace) -> int:
    from ports.errors import require_extra

    with in_this_process():
        require_extra("acp", "acp", "agentd acp")
        from agentd.bridges import hosting
        from agentd.bridges.editor.agent import serve

        return hosting.host(serve, start_params(arguments), arguments.standalone, arguments.reconnect)


def _mcp(arguments: Namespace) -> int:
    from functools import partial

    from ports.errors import require_extra

    if not os.path.isdir(arguments.cwd):
        raise Exit(f"--cwd {arguments.cwd} is not a directory")
    with in_this_process():
        require_extra("mcp", "mcp", "agentd mcp")
        from agentd.bridges import hosting
        from agentd.bridges.tool_server.server import serve

        offering = partial(serve, agents=arguments.agents)
        return hosting.host(offering, start_params(arguments), arguments.standalone, arguments.reconnect)
