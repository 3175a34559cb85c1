"""Export and import. The commands themselves are tested in tests/e2e/test_storage.py."""

import io
import json
import random
import tracemalloc

import anyio
import pytest

from adapters.journal.sqlite.schema import FORMAT_VERSION
from agentd.container.archive import export_sessions, import_sessions
from ports.errors import Conflict, NotFound, Overloaded, UsageError
from ports.events import NoteAdded
from ports.records import decode_event
from states import fold
from states.projection import SessionState
from tests.journal.support import begin, ended, opened, restore, sql


def exported(home, *session_ids):
    export_sessions(home, session_ids or None, output := io.BytesIO())
    return output.getvalue()


def imported(home, data):
    return list(import_sessions(home, io.BytesIO(data), "x.jsonl"))


def joined(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def lines_of(data):
    return [json.loads(line) for line in data.splitlines()]


def meaning(data):
    """With the events decoded, since an import spells out fields that were added with a default."""
    lines = lines_of(data)
    for line in lines:
        if line["kind"] == "event":
            line["data"] = decode_event(line["type"], line.pop("version"), json.dumps(line["data"]).encode())
    return lines


def renumbered(lines):
    for seq, line in enumerate(lines[2:-2], 1):
        line["seq"] = seq
    lines[-2]["events"] = len(lines) - 4
    return joined(lines)


@pytest.fixture
def source(tmp_path):
    restore(FORMAT_VERSION, tmp_path / "source")
    return tmp_path / "source"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
async def large(tmp_path):
    """A home with a session of 20 MB, which takes many batches."""
    async with opened(tmp_path / "large") as journal:
        await begin(journal, "a", *[NoteAdded("a", "test", "é\u2028\x00" + "x" * 100_000)] * 200, ended("a"))
    return tmp_path / "large"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
async def test_an_import_leaves_nothing_to_run_approve_or_pay(tmp_path, home, version):
    restore(version, source := tmp_path / "source")
    sql(source, "UPDATE sessions SET mode = 'auto'")
    data = exported(source)
    assert sql(source, "PRAGMA user_version") == [(version,)]
    assert {session.session_id: session.closed_turns for session in imported(home, data)} == {
        "finished": (),
        "steered": (),
        "parked": ("parked",),
        "suspended": ("suspended", "queued"),
        "mail": ("mail",),
    }
    for table in (
        "inbox",
        "approvals",
        "spending",
        "limbo",
        "turns WHERE open",
        "sessions WHERE mode NOTNULL",
    ):
        assert sql(home, f"SELECT * FROM {table}") == []
    async with opened(home) as journal:
        assert (await journal.turn("steer")).result.joined == "steered"
        assert (await journal.turn("parked")).result.error.kind == "imported"
    for place in (home, source):
        assert [session.already_here for session in imported(place, data)] == [True] * 5


def test_finished_sessions_come_back_unchanged(source, home, large):
    for data in (exported(source, "finished", "steered"), exported(large)):
        names = [session.session_id for session in imported(home, data)]
        assert meaning(exported(home, *names)) == meaning(data)


async def test_what_was_allowed_for_the_session_is_not_allowed_here(source, home):
    lines = lines_of(exported(source, "parked"))
    [asked] = [line for line in lines if line.get("type") == "approval.requested"]
    decision = {"approval_id": asked["data"]["approval_id"], "decision": "allow", "scope": "session"}
    lines.insert(
        -2, asked | {"type": "approval.decided", "data": decision | {"turn_id": "parked", "by": "me"}}
    )
    assert [imported(home, renumbered(lines))[0].already_here for _ in range(2)] == [False, True]
    async with opened(home) as journal:
        records, state = await journal.read("parked", 0), SessionState()
    for record in records:
        fold.apply(state, record)
    assert ("approval.decided" in [record.type for record in records], state.allowed) == (True, {})


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b" \n\n"),
        lambda data: data.rstrip(),
        lambda data: data + data,
    ],
)
def test_a_file_may_have_been_through_an_editor(source, home, saved):
    imported(home, saved(data := exported(source, "finished")))
    assert meaning(exported(home)) == meaning(data)


def test_a_file_cut_anywhere_is_refused_and_leaves_only_whole_sessions(source, tmp_path):
    data = exported(source, "mail", "finished")
    line_ends = [n + 1 for n, byte in enumerate(data[:-1]) if byte == ord("\n")]
    for cut in [*line_ends, *random.Random(0).sample(range(line_ends[0], len(data) - 1), 10)]:
        home = tmp_path / f"cut{cut}"
        with pytest.raises(UsageError, match=r"x.jsonl, line \d+: the file is cut short"):
            imported(home, data[:cut])
        whole = sum(b"session.end" in line and line.endswith(b"}") for line in data[:cut].splitlines())
        assert len(sql(home, "SELECT DISTINCT session FROM events")) == whole if whole else not home.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'export","version":1', b'export","version":2', "line 1: export version 2 is not 1; upgrade"),
        (b'{"kind":"agentd.export",', b"{", "line 1: this is not an agentd export"),
        (b'"session_id":"finished"', b'"session_id":"a\\n"', "line 2: .* is not an id"),
        (b'"fingerprint"', b'"other"', "line 3: .* lacks its fingerprint"),
        (b'"prompt":', b'"other":', "line 3: .* is damaged"),
        (b'"text":"Finish."', b'"text":"\xff"', "line 3"),
        (b'"text":"Finish."', b'"text":"\\ud800"', "line 3"),
        (b'"seq":2,', b'"seq":3,', "line 4: expected event 2"),
        (b'"seq":2,"at":', b'"seq":2,"at":-', "line 4: the line is damaged"),
        (b'"turn.started"', b'"turn.dreamt"', "line 4: .* newer agentd"),
        (b'"status":"completed"', b'"status":"parked"', "turn.ended .* cannot follow"),
        (b'"result","session_id":"finished"', b'"result","session_id":"x"', "turn.ended .* cannot follow"),
    ],
)
def test_a_fault_is_refused_with_its_line(source, home, old, new, message):
    with pytest.raises(UsageError, match=message):
        imported(home, exported(source, "finished").replace(old, new, 1))
    assert not home.exists()


@pytest.mark.parametrize(
    "kind", ["turn.accepted", "turn.started", "model.replied", "tool.finished", "turn.ended"]
)
@pytest.mark.parametrize("times", [0, 2])
def test_an_impossible_order_is_refused(source, home, kind, times):
    lines = lines_of(exported(source, "finished"))
    at = next(n for n, line in enumerate(lines) if line.get("type") == kind)
    lines[at : at + 1] = [dict(lines[at]) for _ in range(times)]
    if (kind, times) == ("turn.ended", 0):
        assert imported(home, renumbered(lines))[0].closed_turns == ("finished",)
    else:
        with pytest.raises(UsageError, match="cannot follow the events before it"):
            imported(home, renumbered(lines))


def test_a_clash_of_ids_is_refused(source, home):
    imported(home, data := exported(source, "finished"))
    with pytest.raises(Conflict, match="line 3: session 'finished' exists here with another history"):
        imported(home, data.replace(b'"text":"Finish."', b'"text":"Other."'))
    with pytest.raises(Conflict, match="turn 'finished' of session 'copy' exists here"):
        imported(home, data.replace(b'"session_id":"finished"', b'"session_id":"copy"'))
    assert meaning(exported(home)) == meaning(data)
    assert sql(home, "SELECT DISTINCT session FROM events") == [("finished",)]


async def test_a_large_import_is_unseen_and_holds_nobody_up_and_a_failed_one_leaves_nothing(large, home):
    class Source(io.BytesIO):
        def readline(self, limit):
            if not (line := super().readline(limit)):
                assert sql(home, "SELECT count(*) FROM events")[0][0] > 100
                anyio.run(meanwhile)
            return line

    async def meanwhile():
        async with opened(home) as journal:
            await begin(journal, "other")
            with pytest.raises(NotFound):
                await journal.read("a", 0)
            with pytest.raises(Overloaded, match="being imported"):
                await begin(journal, "a")

    source = Source(b"".join(exported(large).splitlines(keepends=True)[:-2]))
    with pytest.raises(UsageError, match="cut short"):
        await anyio.to_thread.run_sync(list, import_sessions(home, source, "x.jsonl"))
    assert sql(home, "SELECT DISTINCT session FROM events") == [("other",)]


def test_neither_direction_holds_a_session_in_memory(large, home, tmp_path):
    tracemalloc.start()
    try:
        export_sessions(large, None, tmp_path / "out")
        with (tmp_path / "out").open("rb") as file:
            [session] = import_sessions(home, file, "out")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (session.events, peak < 12 << 20) == (203, True)
