"""Jobs on a cluster's worker, which does not observe what other processes store in their sessions."""

from adapters.background.hooks import kill_for_mode
from adapters.background.job import Job
from ports.events import ModeChanged
from ports.journal import Journal
from ports.modes import READING_MODES

CANCELLED = "was killed because its turn was cancelled, so its work may be unfinished"


async def catch_up(journal: Journal, session_id: str, jobs: list[Job]) -> None:
    """Kill those that a cancel or a change of mode at a front door has ended. Raises NotFound."""
    for turn_id in {job.turn_id for job in jobs}:
        if (turn := await journal.turn(turn_id)) and turn.status == "cancelled":
            for job in jobs:
                if job.turn_id == turn_id:
                    job.kill(CANCELLED)
    while writers := [job for job in jobs if job.writes and job.seen]:
        if not (page := await journal.read(session_id, min(job.seen for job in writers))):
            return
        for record in (record for record in page if record.type == ModeChanged.type):
            if isinstance(event := record.event, ModeChanged) and event.mode in READING_MODES:
                kill_for_mode([job for job in writers if job.seen < record.seq], event.mode)
        for job in writers:
            job.seen = max(job.seen, page[-1].seq)
