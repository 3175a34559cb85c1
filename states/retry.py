"""What follows a failed model call. This is the only layer that retries."""

import random

from ports.events import ModelFailed
from ports.model import ModelError
from states.projection import Turn
from states.session import Session

_PASSING = ("rate_limit", "unavailable", "timeout")
_MODEL_SLIPS = ("empty_reply", "bad_generation")
_SLIP_ATTEMPTS = 3  # each one is billed, and a model that slips three times will go on slipping
# A wrong key or request is the operator's to fix, and a fallback would hide it.
_FINAL = ("auth", "bad_request", "refusal")
_LONGEST_BACKOFF = 30


def after_failure(turn: Turn, error: ModelError, *, has_signatures: bool) -> ModelFailed:
    wait = _wait_before_retry(turn, error, has_signatures)
    message = str(error)
    if wait is None and error.retry_after is not None and error.kind in _PASSING:
        message += f" (the provider asks to wait {error.retry_after:g} s)"
    if wait is None and turn.failures:
        message += f" (attempt {turn.failures + 1})"
    can_fall_back = error.kind not in _FINAL and turn.model_index + 1 < len(turn.settings.models)
    return ModelFailed(
        turn.id,
        model=turn.model.name,
        kind=error.kind,
        message=message,
        next="retry" if wait is not None else "fallback" if can_fall_back else "give_up",
        wait=wait or 0,
        usage=error.usage,
    )


async def wait_to_retry(session: Session, failed: ModelFailed) -> None:
    await session.commit()  # so that clients see the wait while it lasts
    with session.resting():
        await session.ports.clock.sleep(failed.wait)


def _wait_before_retry(turn: Turn, error: ModelError, has_signatures: bool) -> float | None:
    retry, attempts = turn.settings.retry, turn.failures + 1
    if error.kind == "stale_signature":
        return 0 if has_signatures else None
    if attempts >= retry.max_attempts:
        return None
    if error.kind in _MODEL_SLIPS:
        return 0 if attempts < _SLIP_ATTEMPTS else None
    if error.kind not in _PASSING:
        return None
    backoff = min(retry.initial_delay * 2 ** min(turn.failures, 16), _LONGEST_BACKOFF)
    # Jitter keeps many turns from coming back at the same moment.
    wait: float = error.retry_after or round(backoff * random.uniform(0.75, 1), 3)
    return wait if turn.waited + wait <= retry.max_wait else None
