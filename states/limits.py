"""A turn's limits on steps, tokens, cost, time and crashes."""

import anyio

from ports.turns import Failure, Limits
from ports.usage import Usage
from states.projection import Turn
from states.session import Session

_CRASHES_IN_ALL = 4  # times the number in a row, for a turn that gets a step done between its crashes


def limit_reached(turn: Turn, deadline: float) -> Failure | None:
    """The limit that forbids another model call, if any."""
    limits = turn.settings.limits
    if turn.steps >= limits.max_steps:
        return Failure("max_steps", f"the turn used all of its {limits.max_steps} steps (limits.max_steps)")
    if anyio.current_time() >= deadline:
        return out_of_time(turn)
    return budget_spent(turn)


def keep_deadline(session: Session) -> None:
    """Before each effect too, since the loop's own clock stands still while the machine sleeps."""
    if (deadline := session.turn.settings.deadline) is not None:
        left = deadline - session.ports.clock.now()
        session.run.deadline = min(session.run.deadline, anyio.current_time() + left)
        if session.interruptible:
            session.interruptible.deadline = session.run.deadline


async def cap_reached(session: Session) -> Failure | None:
    """The cap on several turns together that forbids another model call: its family's, or the day's."""
    turn, ports, parent = session.turn, session.ports, session.turn.settings.parent
    limits = turn.settings.limits
    is_shared = (parent or turn.unfinished_children) and (limits.max_tokens or limits.max_cost)
    is_capped = ports.budget.applies(turn.settings)
    if is_shared or is_capped:
        await session.commit()  # so that this turn's last call is counted
    if is_shared:
        usage = await ports.journal.family_usage(parent.root_turn if parent else turn.id)
        if failure := _overspent(limits, usage):
            return Failure(failure.kind, f"with all its children, {failure.message}")
    return await ports.budget.exhausted(turn.settings, turn.usage) if is_capped else None


def budget_spent(turn: Turn) -> Failure | None:
    return _overspent(turn.settings.limits, turn.usage)


def _overspent(limits: Limits, usage: Usage | None) -> Failure | None:
    if usage is None:
        return None
    tokens = usage.input_tokens + usage.output_tokens
    if limits.max_tokens is not None:
        if tokens >= limits.max_tokens:
            return Failure(
                "max_tokens", f"the turn used {tokens} of {limits.max_tokens} tokens (limits.max_tokens)"
            )
        if tokens == 0:
            return Failure("max_tokens", "the provider reports no usage, so limits.max_tokens cannot be kept")
    if limits.max_cost is not None:
        if usage.cost_usd is None:
            return Failure("max_cost", "a step's cost is unknown, so limits.max_cost cannot be kept")
        if usage.cost_usd >= limits.max_cost:
            return Failure(
                "max_cost", f"the turn cost ${usage.cost_usd:g} of ${limits.max_cost:g} (limits.max_cost)"
            )
    return None


def too_many_crashes(turn: Turn) -> Failure | None:
    most = turn.settings.limits.max_crashes
    if turn.strikes < most and turn.crashes < most * _CRASHES_IN_ALL:
        return None
    message = f"agentd's process died {turn.crashes} times while it ran this turn, which may be the cause"
    return Failure("crashed", f"{message} (limits.max_crashes)")


def out_of_time(turn: Turn) -> Failure:
    timeout, deadline = turn.settings.limits.timeout, turn.settings.deadline
    causes = [f"used all of its {timeout:g} s (limits.timeout)"] if timeout else []
    causes += ["passed its deadline"] if deadline else []
    return Failure("timeout", f"the turn {' or '.join(causes)}")
