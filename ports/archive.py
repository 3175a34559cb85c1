"""What an operator's commands learn about a journal, from outside the process that serves it."""

from ports.values import Value


class JournalHealth(Value, frozen=True):
    path: str
    exists: bool
    writable: bool  # by this user; if it does not exist yet, whether it could be made
    free_bytes: int
    low_on_room: bool  # so new turns are refused
    daemon: bool  # a daemon holds it
    size_bytes: int = 0  # with its write-ahead log
    format_version: int | None = None  # None if it is absent, empty or unreadable
    newer: bool = False  # than this agentd can use
    older: bool = False  # so the next use upgrades it
    quick_check: str | None = None  # "ok", or the first damage found; None if it could not be run
    error: str | None = None  # why it could not be read


class Imported(Value, frozen=True):
    session_id: str
    events: int
    already_here: bool  # so nothing was stored
    closed_turns: tuple[str, ...] = ()  # unfinished in the export, and ended as cancelled


class CopiedTable(Value, frozen=True):
    rows: int
    digest: str  # of all of them, in any order


class Migrated(Value, frozen=True):
    source: str
    target: str
    tables: dict[str, CopiedTable]  # each was read back, and was the same
    scratchpad_entries: int  # so was each of these
    unfinished: int  # turns
    pinned_turns: tuple[str, ...]  # unfinished, and to go on only on this host
    ungranted_turns: tuple[str, ...]  # unfinished, and their granted values were not found, so they will fail
    nuls_replaced: int  # values, such as titles, that have U+FFFD in place of a NUL
    fenced: bool  # the source can no longer be served. A backup is not
    already_done: bool = False  # so all of this tells of an earlier run
