"""The journal port. Every write returns only once it is synced, and raises StorageError otherwise."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from typing import Literal, Protocol, TypeAlias

from ports.bell import Bell
from ports.events import ApprovalDecided, Mail, ModeChanged, NoticePosted, TurnAccepted
from ports.modes import Mode
from ports.records import Record
from ports.tools import Kind
from ports.turns import Result, Status, TurnSettings
from ports.usage import Usage
from ports.values import JsonObject, Value

# A turn is suspended when the process that was to run it is gone. One that is waiting, for its children,
# counts as parked while any of its descendants is.
Progress: TypeAlias = Literal["queued", "running", "waiting", "suspended"] | Status


class Swap(Value, frozen=True):
    """A change to the shelf, which holds only if the record is `old` now. None stands for no record."""

    kind: str
    key: str
    old: bytes | None
    new: bytes | None
    most: int | None = None  # a new record is refused if its kind has that many


class Submission(Value, frozen=True):
    session_id: str
    accepted: TurnAccepted
    fingerprint: str  # of the client's request, to tell a repeat from a conflict
    grants: Mapping[str, str] = {}  # kept apart from the events, and erased when the turn ends
    beside: str | None = None  # a turn whose runner and grants this one shares
    swaps: tuple[Swap, ...] = ()  # stored with it. If one is refused, nothing is, and Conflict is raised


class TurnInfo(Value, frozen=True):
    turn_id: str
    session_id: str
    fingerprint: str
    after: int  # all of its events have a higher seq
    status: Progress
    runner: Literal["here", "elsewhere", "gone"]  # the process that is to run it
    by_daemon: bool  # a daemon answers for it, and resumes it unasked
    killed: bool  # suspended in mid-work with no daemon to answer for it, so it resumes only on request
    host: str | None  # for a steer: the turn that it has joined, or still can
    holds_workspace: bool  # it has reserved its cwd, and keeps that until it ends
    result: Result | None  # once it has ended, or while it is parked and nobody is being asked
    root: str | None = None  # for a child: the turn that a client started

    @property
    def has_ended(self) -> bool:
        return self.result is not None and self.status != "parked"


class Kin(Value, frozen=True):
    """One turn of a family."""

    turn: TurnInfo
    parent: str | None
    usage: Usage  # its own, without its children's


class SessionInfo(Value, frozen=True):
    session_id: str
    created_at: datetime
    updated_at: datetime
    title: str
    cwd: str
    turns: int
    status: Progress  # of its first unfinished turn, or else of its last
    last_seq: int
    mode: Mode | None  # if one was set for the whole session
    agent: str | None = None  # this and the model are of the turn that `status` is of
    model: str | None = None
    usage: Usage = Usage()  # of its own turns, and of the descendants of those that a client started
    parent: str | None = None  # for a subagent's: the session that started it


class SessionFilter(Value, frozen=True):
    text: str = ""  # in its id, title, directory, agent or answers. ASCII letters match in either case
    parent: str | None = None  # only the subagents of that session. By default, no subagent's is listed
    recent: bool = False  # by the last write, and not by creation


class Spending(Value, frozen=True):
    day: date  # in UTC
    agent: str | None
    model: str  # or "(judge)" or "(vision)". Empty if that is no longer known
    calls: int
    unpriced_calls: int  # which add nothing to the cost
    usage: Usage


class Outcome(Value, frozen=True):
    """A turn has ended, or parked with nobody being asked."""

    n: int  # rises in the order of storing, and is never used again
    session_id: str
    record: Record


class Shelf(Protocol):
    """Small records that belong to no session, such as schedules. They are in a backup, and in no export."""

    async def items(self, kind: str) -> Mapping[str, bytes]: ...

    async def swap(self, kind: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        """Store `new` only if the record is `old` now. None stands for no record."""

    async def swap_all(self, swaps: Sequence[Swap]) -> bool:
        """All or none."""

    async def get(self, kind: str, key: str) -> bytes | None: ...

    async def count(self, kind: str) -> int: ...

    async def of_turns(self, kind: str, *, unfinished: bool) -> Mapping[str, bytes]:
        """The records whose keys are the ids of unfinished turns, or else all the others."""


class Approval(Value, frozen=True):
    approval_id: str
    session_id: str
    turn_id: str
    tool: str
    arguments: JsonObject
    reason: str
    cwd: str
    kind: Kind
    diff: str | None
    expires_at: datetime | None
    open: bool = True  # it still waits
    root_session: str | None = None  # if a child asks: the session of the turn that a client started
    label: str | None = None  # of that child


class Lapsing(Value, frozen=True):
    """An open approval that has expired, or that needs a client attached."""

    approval_id: str
    session_id: str
    turn_id: str
    expired: bool
    attended_in: str  # the session whose client is asked


class Lease(Protocol):
    """The right to append to one session."""

    @property
    def incarnation(self) -> int:
        """Differs if the session was deleted, and another made under its id."""

    @property
    def may_have_mail(self) -> bool: ...

    async def append(self, records: Sequence[Record], consumed: Sequence[int] = ()) -> None:
        """Append the records and remove that mail, atomically. Raises OwnershipLost."""

    async def inbox(self) -> list[tuple[int, Mail]]:
        """Waiting mail with its ids, oldest first."""

    async def wait_for_mail(self) -> None: ...

    async def release(self) -> bool:
        """Give the session up, unless mail is waiting: its sender counts on the owner to read it."""

    async def abandon(self) -> None:
        """Give the session up in any case. Never raises."""


class Journal(Protocol):
    @property
    def shelf(self) -> Shelf: ...

    async def submit(self, submission: Submission) -> TurnInfo | None:
        """Put a turn in the inbox, for this process to run. Raises Overloaded.

        If its id is taken, store nothing and return the turn that has it.
        """

    async def submit_children(self, parents_mode: Mode, submissions: Sequence[Submission]) -> None:
        """All or none, for their parent's runner, unless they are stored already. Raises Overloaded.

        Raises Conflict if the parent is being cancelled, has another mode, or would wait for itself.
        """

    async def family(self, turn_id: str) -> list[Kin]:
        """The turn that a client started, which may be this one, and its descendants, oldest first."""

    async def family_usage(self, root_turn: str) -> Usage | None:
        """None if nothing has been spent."""

    async def traced(self, trace_id: str) -> list[str]:
        """The oldest turn that is left of each family with that id."""

    async def spending(self, first: date, last: date) -> list[Spending]:
        """Deleting a session takes nothing off."""

    async def outcomes(self, after: int, limit: int) -> list[Outcome]:
        """Of every session and process, children's too. Those of deleted sessions are gone."""

    async def last_outcome(self) -> int: ...

    async def request_cancel(self, turn_id: str) -> None:
        """Does nothing for a turn that has ended or was already asked to."""

    async def decide(self, decided: ApprovalDecided) -> ApprovalDecided:
        """Return the decision that stands, which is the first. Raises Conflict if the turn has ended."""

    async def change_mode(self, session_id: str, changed: ModeChanged) -> None:
        """Raises NotFound."""

    async def post(self, session_id: str, notice: NoticePosted) -> None:
        """Leave it in the inbox, for the present owner or the next. Raises NotFound."""

    async def reserve_workspace(self, turn_id: str) -> bool:
        """False while another unfinished turn holds its cwd, a directory above it or one below.

        A killed standalone turn loses its hold to whoever asks. True for a turn that has ended.
        """

    async def spent(self, day: date) -> Mapping[str | None, float]:
        """US dollars on that UTC day, by agent. Deleting a session takes nothing off."""

    async def delete(self, session_id: str) -> None:
        """Raises NotFound, or Conflict if it has an unfinished turn or a living owner."""

    async def delete_idle(self, before: float, limit: int) -> list[str]:
        """Delete sessions that can be, and were last written before that time. Returns their ids."""

    async def adopt(self, turn_id: str) -> bool:
        """Become the runner of a turn whose runner is gone, and of that runner's share of its family."""

    async def claim(self, session_id: str) -> Lease | None:
        """None while a living process, this one included, owns the session."""

    def watch(self, session_id: str) -> AbstractContextManager[Bell]:
        """Rings for mail, a release, a change in a turn's status, and any write by another process."""

    def on_family_news(self, wake: Callable[[str], None]) -> None:
        """Called for each session that this process's write to another has sent mail to."""

    async def read(self, session_id: str, after: int, limit: int = ...) -> list[Record]:
        """The next page of records, bounded in count and bytes. Raises NotFound."""

    async def turn(self, turn_id: str) -> TurnInfo | None: ...

    async def open_turns(self, session_id: str) -> list[TurnInfo]:
        """The session's unfinished turns, in the order in which they run."""

    async def has_mail(self, session_id: str) -> bool: ...

    async def settings_of(self, turn_id: str) -> TurnSettings: ...

    async def latest_settings(self, session_id: str) -> TurnSettings | None:
        """Of the turn that was accepted last. None if there is no such session."""

    async def grants(self, turn_id: str) -> Mapping[str, str]: ...

    async def session(self, session_id: str) -> SessionInfo:
        """Raises NotFound."""

    async def sessions(self, before: str | None, limit: int, where: SessionFilter = ...) -> list[SessionInfo]:
        """Newest first, starting after the session `before`."""

    async def daemon_sessions(self) -> list[str]:
        """Sessions with a turn that a daemon answers for and that can go on, oldest first."""

    async def approvals(self, session_id: str | None) -> list[Approval]:
        """Those that still wait for a decision, with those of the session's descendants."""

    async def approval(self, approval_id: str) -> Approval:
        """Raises NotFound."""

    async def lapsing(self, now: float) -> list[Lapsing]: ...

    async def counts(self) -> Mapping[str, int]:
        """Of sessions, and of queued, running, waiting, suspended and parked turns."""
