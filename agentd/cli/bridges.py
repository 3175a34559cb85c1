"""`agentd acp` and `agentd mcp`: other protocols on stdin and stdout."""

import os
from argparse import Namespace

from agentd.cli import flags
from agentd.cli.commands import Commands
from agentd.cli.exits import Exit, in_this_process
from agentd.cli.request import start_params


def register(commands: Commands) -> None:
    sub = commands.add("acp", _acp, "be an editor's agent, over the Agent Client Protocol", "--mode plan")
    sub.add_argument("--agent", metavar="NAME", help="run as this agent")
    flags.conversation(sub)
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
    flags.conversation(sub)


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
