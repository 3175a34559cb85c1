"""`backup`, `export`, `import` and `migrate`. Each works on the journal itself, so it needs no daemon."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

from agentd import places
from agentd.cli import terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import FAILED, USAGE, Exit
from agentd.cli.request import identifier

if TYPE_CHECKING:
    from ports.archive import Migrated

_RESTORE = """agentd.db

to restore:
  stop every agentd, delete journal.db-wal and journal.db-shm from AGENTD_HOME, and copy the backup
  over journal.db. Turns that were unfinished in the backup go on, and may repeat what they did since.

not in a backup:
  the config, keys, the values of variables granted with --env, trusted directories, and workspaces

with journal.url set:
  this writes nothing, and prints the pg_dump command to use"""

_MIGRATE = """--output json

first stop every agentd, and set journal.url to a database with no journal in it yet.
The copy is read back and compared before it is committed. The SQLite file stays, but is no longer served."""


def register(commands: Commands) -> None:
    sub = commands.add("backup", backup, "copy the journal, even while it is in use", _RESTORE, TWO_OUTPUTS)
    sub.add_argument("path", metavar="PATH", help="a new file")
    sub.add_argument("--force", action="store_true", help="replace the file if it exists")

    sub = commands.add("export", export, "write sessions as JSON lines", "nightly --file nightly.jsonl")
    sub.add_argument("sessions", metavar="SESSION", nargs="*", type=identifier)
    sub.add_argument("--all", action="store_true", help="every session")
    sub.add_argument(
        "--subagents", action="store_true", help="with their subagents' sessions, as for a replay"
    )
    sub.add_argument("--file", metavar="PATH", default="-", help="a new file; default: stdout")
    sub.add_argument("--force", action="store_true", help="replace the file if it exists")

    sub = commands.add("import", import_, "add exported sessions; nothing runs", "nightly.jsonl", TWO_OUTPUTS)
    sub.add_argument("file", metavar="FILE", help="or - for stdin")

    sub = commands.add("migrate", migrate, "move the SQLite journal into PostgreSQL", _MIGRATE, TWO_OUTPUTS)
    sub.add_argument("--from", dest="source", metavar="PATH", help="a backup; default: AGENTD_HOME's journal")


def backup(arguments: Namespace) -> int:
    from agentd.container import archive

    if arguments.path == "-":
        raise Exit("a backup is a file; for a stream, use `agentd export --all`")
    with _reported():
        size = archive.back_up(
            Path(places.home()),
            Path(arguments.path),
            force=arguments.force,
            postgres=archive.configured_postgres(_warn),
        )
    path = os.path.abspath(arguments.path)
    text = f"wrote {path} ({size:,} bytes); `agentd backup --help` says how to restore it"
    return terminal.confirm(arguments.output, {"path": path, "bytes": size}, text)


def export(arguments: Namespace) -> int:
    from agentd.container import archive

    if bool(arguments.sessions) == arguments.all:
        raise Exit("name the sessions to export, or pass --all")
    home, chosen = Path(places.home()), arguments.sessions or None
    with _reported():
        postgres = archive.configured_postgres(_warn)
        if chosen and arguments.subagents:
            from agentd.container.replay import with_subagents

            chosen = with_subagents(home, chosen, postgres)
        if arguments.file != "-":
            count = archive.export_sessions(
                home, chosen, Path(arguments.file), force=arguments.force, postgres=postgres
            )
            terminal.progress(f"wrote {counted(count, 'session')} to {arguments.file}")
            return 0
        try:
            with open(1, "wb", closefd=False) as stdout:
                archive.export_sessions(home, chosen, stdout, postgres=postgres)
        except BrokenPipeError:
            return FAILED  # its reader has had enough, and the export is not whole
        except OSError as error:
            raise Exit(f"cannot write the output: {error.strerror}", FAILED) from None
    return 0


def import_(arguments: Namespace) -> int:
    import msgspec

    from agentd.container import archive

    name, done = "stdin" if arguments.file == "-" else arguments.file, []
    try:
        with _reported(), opened(arguments.file) as source:
            if postgres := archive.configured_postgres(_warn):
                from agentd.logs import configure_logs

                configure_logs("warning")
            for session in archive.import_sessions(Path(places.home()), source, name, postgres):
                done.append(session)
                if arguments.output == "text":
                    what = "already here" if session.already_here else counted(session.events, "event")
                    ended = ", ".join(session.closed_turns)
                    terminal.show(f"{session.session_id}: {what}{ended and f'; ended as cancelled: {ended}'}")
    except OSError as error:
        raise Exit(f"cannot read {name}: {error.strerror}") from None
    except Exit as error:
        kept = f" ({counted(len(done), 'session')} before that stayed imported)" if done else ""
        raise Exit(f"{error}{kept}", error.code) from None
    if arguments.output == "json":
        terminal.show_json({"sessions": msgspec.to_builtins(done)})
    elif not done:
        terminal.show(f"{name} holds no session")
    return 0


def migrate(arguments: Namespace) -> int:
    import msgspec

    from agentd.config import load_settings
    from agentd.container import archive

    if arguments.source == "":
        raise Exit("--from takes the path of a backup")
    source = Path(arguments.source) if arguments.source else None
    with _reported():
        done = archive.migrate(Path(places.home()), load_settings(), source, terminal.progress)
    return terminal.confirm(arguments.output, msgspec.to_builtins(done), "\n".join(_told(done)))


def _told(done: "Migrated") -> Iterator[str]:
    sessions, events = (counted(done.tables[f"{noun}s"].rows, noun) for noun in ("session", "event"))
    what = f"{sessions} and {events} from {done.source} to PostgreSQL ({done.target})"
    if done.already_done:
        yield f"nothing to do: an earlier run moved {what}, and verified them"
        return
    yield f"moved {what}"
    rows = counted(sum(table.rows for table in done.tables.values()), "row")
    yield f"read back {rows} and {counted(done.scratchpad_entries, 'scratchpad file')}: all are the same"
    if done.unfinished:
        pinned = f", {len(done.pinned_turns):,} of them only on this host" if done.pinned_turns else ""
        yield f"{counted(done.unfinished, 'unfinished turn')} can go on{pinned}"
    if done.ungranted_turns:
        yield f"these turns will fail, since their granted values are gone: {', '.join(done.ungranted_turns)}"
    if done.nuls_replaced:
        yield f"a NUL became U+FFFD in {counted(done.nuls_replaced, 'value')}, such as a title"
    if done.fenced:
        yield "the SQLite file is unchanged, and no longer served; delete it once you will not go back"
    else:
        yield "do not serve the journal that this is a backup of: its unfinished turns would run twice"


def _warn(text: str) -> None:
    terminal.progress(f"agentd: warning: {text}")


def opened(path: str) -> AbstractContextManager[IO[bytes]]:
    if path != "-":
        return open(path, "rb")
    if sys.stdin is None:
        raise Exit("stdin is closed; name a file")
    return nullcontext(sys.stdin.buffer)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def _reported() -> Iterator[None]:
    from ports.errors import AgentdError, Overloaded, StorageError

    try:
        yield
    except AgentdError as error:
        raise Exit(str(error), FAILED if isinstance(error, StorageError | Overloaded) else USAGE) from None
