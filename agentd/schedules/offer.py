"""Which turns get the tool `schedule`."""

from agentd.settings import Settings
from ports.schedules import TOOL_NAME
from ports.turns import TurnSettings


def is_offered(settings: Settings) -> bool:
    """Only under a rule of the operator's, so that mode auto never settles a call by itself."""
    return any(table.rule.strip() == TOOL_NAME for table in (*settings.policy.ask, *settings.policy.allow))


def may_schedule(turn: TurnSettings) -> bool:
    """A child's rights end with its parent, and an execution's at its deadline."""
    return not (turn.parent or turn.roles or turn.deadline)
