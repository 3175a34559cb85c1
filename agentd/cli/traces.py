"""`agentd trace`."""

import shutil
import sys
from argparse import Namespace

from agentd.cli import flags, terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import Exit
from agentd.cli.link import Link, open_link
from agentd.cli.request import count, identifier, real_path
from agentd.client import RpcError
from agentd.client._wire import Json

_LEVELS = "0 the tree; 1 prompts and answers (default); 2 steps and calls; 3 results; 4 reasoning, long texts"
_MOST_COLUMNS, _MOST_ENTRIES = 140, 100


def register(commands: Commands) -> None:
    summary = "draw a turn and the agents that it started, with time and cost"
    sub = commands.add("trace", _trace, summary, "turn_5e1c07 -v 2", TWO_OUTPUTS)
    flag = sub.add_argument
    flag("id", type=identifier, metavar="ID", help="a turn, a session or a trace id; with COMMIT, an agent")
    flag("commit", type=identifier, metavar="COMMIT", nargs="?", help="a revision, or either end of a hash")
    flag("-v", "--detail", type=int, choices=range(5), default=1, metavar="0..4", help=_LEVELS)
    flag("-n", "--limit", type=count, default=20, metavar="N", help="latest turns, or commits; default: 20")
    flags.place(sub)


def _trace(arguments: Namespace) -> int:
    from agentd.cli.trace_drawing import draw_hops, draw_tree

    if arguments.limit > _MOST_ENTRIES:
        raise Exit(f"-n can be at most {_MOST_ENTRIES}")
    with open_link(standalone=arguments.standalone) as link:
        answer = _fetch(link, arguments)
    if arguments.output == "json":
        terminal.show_json(answer)
        return 0
    width = min(shutil.get_terminal_size((_MOST_COLUMNS - 20, 0)).columns, _MOST_COLUMNS)
    lines = draw_hops(answer, arguments.detail, width) if "hops" in answer else []
    if tree := answer.get("tree", answer):
        lines += draw_tree(tree, arguments.detail, width)
    terminal.show(_for_this_terminal("\n".join(lines)))
    return 0


def _fetch(link: Link, arguments: Namespace) -> Json:
    name, cwd = arguments.id, real_path(arguments.cwd, "--cwd")
    common = {"detail": arguments.detail, "limit": arguments.limit}
    if arguments.commit:
        return link.call("workspace/trace", cwd=cwd, agent=name, commit=arguments.commit, **common)
    for method, params in (
        *(("turn/trace", {kind: name}) for kind in ("turn_id", "session_id", "trace_id")),
        ("workspace/trace", {"cwd": cwd, "trace_id": name}),
    ):
        try:
            return link.call(method, **params, **common)
        except RpcError as error:
            # The second: this directory is not one that the daemon may look in.
            if error.kind != "not_found" and (error.kind, method) != ("usage", "workspace/trace"):
                raise
    raise Exit(
        f"there is no turn, session or trace {name!r}; see `agentd sessions`, "
        "or name an agent and its commit: agentd trace AGENT HEAD"
    )


def _for_this_terminal(text: str) -> str:
    is_unicode = sys.stdout is None or sys.stdout.encoding.lower().startswith("utf")
    return text if is_unicode else text.translate(str.maketrans("├└│─◀·…", "|`|-<,~"))
