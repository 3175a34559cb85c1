"""What a command may be given beyond the workspace: writes in .git, and the network."""

from collections.abc import Iterator, Sequence

from adapters.policy.rules import SHELL
from adapters.policy.shell.git import writing_subcommand
from adapters.policy.shell.line import Run
from adapters.policy.standing import Standing
from ports.modes import READING_MODES
from ports.policy import Verdict
from ports.sandbox import SandboxStatus

_BY = "sandbox"
# Their entries in `Verdict.opens`.
NETWORK, GIT_WRITES = "extra:network", "extra:git_write"


def on_network(standing: Standing, sandbox: SandboxStatus) -> Iterator[Verdict]:
    if sandbox.kind == "off":
        return
    network = standing.workspace.profile.network
    if standing.mode in READING_MODES or network is not True:
        beyond = (
            f" and beyond the listed domains ({', '.join(network)})"
            if network and network is not True
            else ""
        )
        reason = f"using the whole network, including this host's loopback{beyond}, needs approval"
        yield standing.question(_BY, reason, NETWORK)


def on_git_writes(standing: Standing, effects: Sequence[Run] | None) -> Iterator[Verdict]:
    """`effects` are the line's commands that are not known to be read-only. None: it does more besides."""
    if standing.mode not in READING_MODES:
        if standing.workspace.profile.git_writes:
            return
        grants = [_grant(standing, run) for run in effects or ()]
        if grants and all(grants):
            yield from filter(None, grants)
            return
    yield standing.question(_BY, "writing in .git needs approval", GIT_WRITES)


def _grant(standing: Standing, run: Run) -> Verdict | None:
    """`bash(git commit *)` is one, and `bash(git *)` is not."""
    name = writing_subcommand(run.words)
    rules = (rule for rule in standing.rules.allowing((SHELL,)) if name in rule.command.words[1:])
    return next((rule.verdict for rule in rules if rule.command.permits(run)), None)
