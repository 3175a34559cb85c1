"""For a hook that holds a finished answer back until other work has news."""

from ports.hooks import Moment
from ports.journal import Journal

# The part of a turn's time limit that is left for the step that takes the news in.
_RESERVED_SECONDS, RESERVED_SHARE = 15, 0.25


def spare_seconds(moment: Moment) -> float:
    """How long the turn can wait, and still take the step that tells the model."""
    limits = moment.settings.limits
    if moment.steps >= limits.max_steps:
        return 0
    return moment.seconds_left - max(_RESERVED_SECONDS, RESERVED_SHARE * (limits.timeout or 0))


async def is_steered(journal: Journal, moment: Moment) -> bool:
    """A steer that has already joined has its host's status."""
    turns = await journal.open_turns(moment.session_id)
    return any(turn.host == moment.turn_id and turn.status == "queued" for turn in turns)
