"""The flags of the commands for the daemon, sessions, approvals and the policy."""

from agentd.cli import approvals, control, flags, judge, listings, policy
from agentd.cli.commands import THREE_OUTPUTS, TWO_OUTPUTS, Commands
from agentd.cli.request import count


def register(commands: Commands) -> None:
    add = commands.add
    add("serve", control.serve, "run the daemon in the foreground", "")
    add("worker", control.worker, "run a cluster's turns, in the foreground", "")
    add("status", listings.status, "describe the running daemon", "", TWO_OUTPUTS)
    add("schema", listings.schema, "print the socket protocol's JSON Schema", "> protocol.json")

    sub = add("cancel", control.cancel, "cancel a turn, or a session's current turn", "fix-42", TWO_OUTPUTS)
    sub.add_argument("id", metavar="TURN|SESSION")
    flags.reconnect(sub)

    sub = add("steer", control.steer, "add to a running turn", 'nightly "Skip the docs"', TWO_OUTPUTS)
    sub.add_argument("id", metavar="SESSION|TURN")
    sub.add_argument("prompt", metavar="PROMPT", nargs="?", help="default: stdin")

    sub = add(
        "sessions",
        listings.sessions,
        "list sessions, newest first, or delete some",
        "--limit 10",
        TWO_OUTPUTS,
    )
    sub.add_argument("--limit", type=count, default=100, metavar="N", help="default: 100")
    sub.add_argument("--cursor", metavar="SESSION", help="start after this session")
    sub = Commands(sub, "agentd sessions", required=False).add(
        "delete",
        control.delete,
        "delete sessions that have no unfinished turn, for good",
        "nightly",
        TWO_OUTPUTS,
    )
    sub.add_argument("ids", metavar="SESSION", nargs="+")

    sub = add("show", listings.show, "print a session's or a turn's history", "nightly", THREE_OUTPUTS)
    sub.add_argument("id", metavar="SESSION|TURN")

    _approval_commands(commands)
    _policy_commands(commands)


def _approval_commands(commands: Commands) -> None:
    add = commands.add
    sub = add(
        "approvals", approvals.listing, "list the calls, plans and questions that wait", "", TWO_OUTPUTS
    )
    sub.add_argument("--session", metavar="ID", help="only this session's")

    sub = add("approve", approvals.approve, "approve a waiting call or plan", "3f2a9c01", TWO_OUTPUTS)
    sub.add_argument("approval_id", metavar="APPROVAL", help="its id, or the first 8 or more digits")
    sub.add_argument("--message", default="", help="for the agent")
    sub.add_argument("--for-session", action="store_true", help="and the same command or file from now on")
    sub.add_argument("--mode", help="to carry a plan out in; default: the config's, or standard")

    sub = add("deny", approvals.deny, "deny what waits", '3f2a9c01 --message "Not on main"', TWO_OUTPUTS)
    sub.add_argument("approval_id", metavar="APPROVAL", help="its id, or the first 8 or more digits")
    sub.add_argument("--message", default="", help="for the agent")

    sub = add("answer", approvals.answer, "answer an agent's question", '3f2a9c01 "Staging"', TWO_OUTPUTS)
    sub.add_argument("approval_id", metavar="APPROVAL", help="its id, or the first 8 or more digits")
    sub.add_argument("text", metavar="TEXT", help="or the number of an option")


def _policy_commands(commands: Commands) -> None:
    add = commands.add
    sub = add(
        "mode", control.mode, "change a session's mode, also in mid-turn", "nightly readonly", TWO_OUTPUTS
    )
    sub.add_argument("id", metavar="SESSION|TURN")
    sub.add_argument("mode", metavar="MODE", help=flags.MODES)

    summary = "say what would happen to a call, and by which rule"
    sub = commands.group("policy", summary).add(
        "explain", policy.explain, summary, "bash 'git log | head -5'", TWO_OUTPUTS
    )
    sub.add_argument("tool", metavar="TOOL")
    sub.add_argument("words", metavar="ARGS", nargs="*", help="a command line, a path or a JSON object")
    sub.add_argument("--approver", help=flags.APPROVERS)
    flags.situation(sub)

    sub = add(
        "trust",
        policy.trust,
        "trust a .agentd, a .mcp.json or an agent, until it changes",
        ".",
        TWO_OUTPUTS,
    )
    sub.add_argument("directory", metavar="DIR", help="that holds them, or is the agent")
    sub.add_argument("--revoke", action="store_true", help="stop trusting it")

    sub = add("prompt", policy.prompt, "print what the model is told, by section", "--tokens", TWO_OUTPUTS)
    sub.add_argument("--tokens", action="store_true", help="estimate each section's size")
    flags.situation(sub)

    summary = "score a model as the judge"
    judge.add_flags(
        commands.group("judge", summary).add(
            "eval", judge.evaluate, summary, "--model local/qwen3", TWO_OUTPUTS
        )
    )
