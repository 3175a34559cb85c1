"""The note that is left in a home whose journal has moved. Everything here blocks.

The file stays as it was, but must not be served: its unfinished turns would run a second time.
"""

from pathlib import Path

import msgspec

from ports.errors import StorageError
from ports.files import sync_folder, write_durably
from ports.values import Value

NAME = "journal.moved"


class Note(Value, frozen=True):
    id: str  # the copy has a receipt under this name
    to: str
    confirmed: bool = False  # until then, the copy may or may not have been committed


def read(home: Path) -> Note | None:
    try:
        return msgspec.json.decode((home / NAME).read_bytes(), type=Note)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise StorageError(
            f"cannot read {home / NAME}, which says where the journal has moved: {error}"
        ) from error


def write(home: Path, note: Note) -> None:
    write_durably(home / NAME, msgspec.json.encode(note))


def remove(home: Path) -> None:
    (home / NAME).unlink(missing_ok=True)
    sync_folder(home)


def refuse_moved(home: Path) -> None:
    if note := read(home):
        state, fix = ("has moved", "") if note.confirmed else ("was moving", ", and run `agentd migrate`")
        raise StorageError(
            f"the journal of {home} {state} to PostgreSQL ({note.to}); set journal.url to that{fix}."
            f" To go back to SQLite, where turns may repeat what they did since, delete {home / NAME}"
        )
