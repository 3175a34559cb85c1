import re
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from adapters.journal.sqlite.opening import open_journal
from bench.cluster.servers import run_sql
from ports.errors import StorageError, UsageError, root_cause
from ports.events import TurnAccepted, TurnEnded, TurnStarted
from ports.journal import Submission
from ports.messages import Text, UserMessage
from ports.model_choice import ModelChoice
from ports.records import Record
from ports.storage import JournalSettings
from ports.turns import Limits, Result, Retry, TurnSettings
from ports.usage import Usage
from tests.support import scripts

STORED = Path(__file__).with_name("stored")
SETTINGS = TurnSettings("/work", (ModelChoice("p/m"),), "auto", "block", Limits(9, 3), Retry(1, 0, 0), "/bin")


def opened(home, as_daemon=False):
    """Each opening has its own locks and connections, as another process would."""
    return (
        _in_postgres(home, as_daemon)
        if scripts.JOURNAL
        else open_journal(home, as_daemon=as_daemon, capacity=1000)
    )


@asynccontextmanager
async def _in_postgres(home, as_daemon):
    from adapters.journal.postgres.opening import open_postgres

    async with open_postgres(chosen_address(), home, as_daemon=as_daemon, capacity=1000) as joined:
        yield joined.journal


def chosen_address():
    """None without --postgres."""
    if not scripts.JOURNAL:
        return None
    from adapters.journal.postgres.address import Address

    return Address(JournalSettings(**scripts.JOURNAL), {})


def sql(home, statement):
    if scripts.JOURNAL:
        return run_sql(scripts.JOURNAL, statement)
    with closing(sqlite3.connect(home / "journal.db", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def restore(version, home, cwd="/work"):
    """The stored journal of that format version, with its turns moved to `cwd`."""
    dump = re.sub("/(tmp/agentd-)?stored/project", str(cwd), (STORED / f"v{version}.sql").read_text())
    home.mkdir()
    with closing(sqlite3.connect(home / "journal.db", isolation_level=None)) as db:
        db.executescript(f"{dump} PRAGMA journal_mode = WAL;")


def result(session_id, turn_id, status="completed", text=""):
    return Result(session_id, turn_id, status, text, 0, Usage(), (), None)


async def append(journal, session_id, *events, at=0):
    """As an owner would: the mail first."""
    lease = await journal.claim(session_id)
    mail, seq = await lease.inbox(), (await journal.session(session_id)).last_seq
    events = [*(event for _, event in mail), *events]
    await lease.append(
        [Record.of(seq + n, at, event) for n, event in enumerate(events, 1)], [n for n, _ in mail]
    )
    assert await lease.release()


async def begin(journal, name, *events, prompt="Go.", at=0, **settings):
    """A session and its running turn, both with that name."""
    accepted = TurnAccepted(name, UserMessage((Text(prompt),)), replace(SETTINGS, **settings))
    await journal.submit(Submission(name, accepted, "fingerprint"))
    await append(journal, name, TurnStarted(name), *events, at=at)


def ended(name, text=""):
    return TurnEnded(name, result(name, name, text=text))


def submission(turn_id="t", session_id="s", **more):
    accepted = TurnAccepted(turn_id, UserMessage((Text("Go\u2028\x00 on."),)), SETTINGS)
    return Submission(session_id, accepted, "fingerprint", **more)


async def opening_error(process, **options):
    with pytest.raises((StorageError, UsageError)) as caught:
        async with process(**options):
            pass
    return str(root_cause(caught.value))
