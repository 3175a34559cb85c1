"""What the journal says of a session's jobs: which the model still believes to be running."""

from msgspec import Struct, field

from adapters.background.job import Job
from adapters.background.notices import SOURCE_PREFIX
from ports.events import NoteAdded, NoticePosted, ToolFinished
from ports.journal import Journal
from ports.records import Record
from ports.values import JsonObject

LOST_JOBS = "lost_jobs"
_STARTED, _ENDED = "job_started", "job_ended"


def keep_for(job: Job) -> JsonObject:
    """The entry that a call's result makes in the ledger."""
    return {_ENDED: job.id} if job.ended else {_STARTED: job.id, "label": job.label}


def is_named(job_id: str, note: str) -> bool:
    return f"\nBackground {job_id} " in f"\n{note}"


class Ledger(Struct):
    after: int = 0
    as_of: JsonObject | None = None  # what bash had kept when this was last brought up to date
    open: dict[str, tuple[str, str]] = field(default_factory=dict)  # by job, its turn and its label

    async def catch_up(self, journal: Journal, session_id: str) -> None:
        while page := await journal.read(session_id, self.after):
            for record in page:
                self._enter(record)
            self.after = page[-1].seq

    def _enter(self, record: Record) -> None:
        if record.type not in (ToolFinished.type, NoticePosted.type, NoteAdded.type):
            return
        match record.event:
            case ToolFinished(keep=dict(keep), turn_id=turn_id, result=result):
                if result.name == "bash" and _STARTED in keep:
                    self.open[keep[_STARTED]] = (turn_id, keep["label"])
                elif isinstance(ended := keep.get(_ENDED), str):
                    self.open.pop(ended, None)
            case NoticePosted(source=source) if source.startswith(SOURCE_PREFIX):
                self.open.pop(source.removeprefix(SOURCE_PREFIX), None)
            case NoteAdded(source=source, text=text) if source == f"reminder:{LOST_JOBS}":
                self.open = {job: entry for job, entry in self.open.items() if not is_named(job, text)}
