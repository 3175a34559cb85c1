"""The adapters that decide what may run."""

from collections.abc import Sequence
from pathlib import Path

from agentd import places
from agentd.container.agents import operator_folders
from agentd.service.attendance import Attendance
from agentd.service.layers import LayeredBounds
from agentd.service.permissions import PermittedOnly
from agentd.settings import Settings
from ports.approver import Approver
from ports.bounds import Bounds
from ports.judge import Judge
from ports.policy import Policy
from ports.sandbox import Sandbox


def policy_and_layers(
    settings: Settings, home: Path, tools: Sequence[str], sandbox: Sandbox
) -> tuple[Policy, LayeredBounds]:
    """Raises UsageError for a rule, a hook or a reminder that can never work."""
    from adapters.policy.policy import RulePolicy
    from adapters.reminders.configured import check as check_reminders
    from adapters.trust.repositories import LocalRepositories

    private = [home, Path(places.socket_path()), *map(Path, places.config_candidates())]
    policy = RulePolicy(tools, sandbox, Path.home(), private, operator_folders(settings))

    def check(bounds: Bounds) -> None:
        policy.check(bounds)
        check_reminders(bounds)

    return PermittedOnly(policy, settings), LayeredBounds(
        settings, LocalRepositories(home / "trusted"), tools, check
    )


async def check_config(settings: Settings, home: Path, cwd: str) -> Bounds:
    """The bounds of a turn in `cwd`, without a journal. Raises UsageError."""
    from adapters.sandbox.choose import choose_sandbox
    from agentd.container.equipment import built_in_tool_names

    _, layers = policy_and_layers(
        settings, home, built_in_tool_names(settings), choose_sandbox(settings.sandbox.kind)
    )
    return await layers.bounds_for(cwd)


def approvers(settings: Settings, attendance: Attendance, judge: Judge) -> dict[str, Approver]:
    from adapters.approvers.judged import Judged
    from adapters.approvers.people import Block, Park, Prompt

    return {
        "prompt": Prompt(attendance.is_attached, attendance.is_expected),
        "park": Park(),
        "judge": Judged(judge, settings.judge.on_error),
        "block": Block(),
    }
