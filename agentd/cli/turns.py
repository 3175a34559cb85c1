"""The flags of `agentd run` and `agentd wait`."""

from argparse import ArgumentParser

from agentd.cli import flags, run
from agentd.cli.commands import TURN_OUTPUTS, Commands

_EXIT_CODES = """
exit codes:
  0 completed    1 failed or stopped    2 bad usage or configuration    3 blocked
  4 limit        5 parked               130, 143 cancelled"""


def register(commands: Commands) -> None:
    add = commands.add
    example = f'--mode auto "Fix the failing test"\n{_EXIT_CODES}'
    _run_flags(add("run", run.run, "run one turn, through the daemon if there is one", example, TURN_OUTPUTS))

    sub = add(
        "wait", run.wait, "wait for a turn, resuming it if need be", f"fix-42\n{_EXIT_CODES}", TURN_OUTPUTS
    )
    sub.add_argument("turn_id", metavar="TURN")
    flags.reporting(sub, detachable=False)


def _run_flags(sub: ArgumentParser) -> None:
    flags.prompt(sub)
    sub.add_argument("--agent", metavar="NAME", help="run as this agent, in its standing session by default")
    flags.turn(sub)
