"""What a large journal costs: start-up, listing and idle memory.

Its sessions are copies of one real session's rows, under other ids.
"""

import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from ports.values import JsonObject

from ..daemon import environment
from ..plans import Plan, require
from ..processes import cpu_once_idle, resident_mb
from ..report import Figure, Line
from ..stage import Stage

_PAGE = 100
_SESSION, _TURN = "original-session", "original-turn"
_WITHIN = 1.2
_CALLS: dict[str, tuple[str, JsonObject]] = {
    "a page of `session/list`": ("session/list", {"limit": _PAGE}),
    "a page by last update": ("session/list", {"limit": _PAGE, "order": "updated"}),
    "a search that finds nothing": ("session/list", {"search": "no such words"}),
    "`daemon/status`": ("daemon/status", {}),
}


def measure(stage: Stage) -> Iterator[Line]:
    many = stage.sized(100_000, least=2 * _PAGE)
    sites = {count: _site_with(stage, count) for count in (0, _PAGE, many)}
    runs = {count: partial(_one_start, stage, site, count) for count, site in sites.items()}
    for run in runs.values():
        run()
    samples = stage.interleaved(runs, rounds=5)

    def line(what: str, unit: str, base: int, must: float | None) -> Line:
        ours, few = ([sample[what] for sample in samples[count]] for count in (many, base))
        against = Figure(few, unit, f"{base} sessions" if base else "empty")
        return Line(f"{many:,} stored sessions: {what}", Figure(ours, unit), against, must)

    yield line("start-up", "s", 0, _WITHIN)
    yield line("idle memory", "MB", 0, _WITHIN)
    # An empty journal has no page to list, so calls are set against the smallest one that has.
    for what, (_, params) in _CALLS.items():
        yield line(what, "ms", _PAGE, _WITHIN if "limit" in params else None)
    yield Line("The same: size on disk", Figure([_journal(sites[many]).stat().st_size / 1e6], "MB"))
    _journal(sites[many]).unlink()


def _one_start(stage: Stage, site: Path, count: int) -> dict[str, float]:
    began = time.monotonic()
    with stage.agentd(site) as agentd:
        figures = {"start-up": time.monotonic() - began}
        cpu_once_idle(agentd.pid)
        figures["idle memory"] = resident_mb(agentd.pid)
        for what, (method, params) in _CALLS.items():
            times: list[float] = []
            while len(times) < 21 and sum(times) < 0.5:
                began = time.monotonic()
                found = agentd.client.call(method, **params)["sessions"]
                times.append(time.monotonic() - began)
            figures[what] = statistics.median(times) * 1e3
            wanted = min(count, params.get("limit", 0)) if params else count
            require((len(found) if params else found) == wanted, f"{what} did not give {wanted} sessions")
    return figures


def _journal(site: Path) -> Path:
    return Path(environment(site)["AGENTD_HOME"], "journal.db")


def _site_with(stage: Stage, count: int) -> Path:
    site = stage.site(stage.apis[0])
    if count:
        plan = stage.model.expect(Plan(steps=2))
        with stage.agentd(site) as agentd:
            stage.model.checked(plan, agentd.take_turn(plan, session_id=_SESSION, turn_id=_TURN))
        _multiply(_journal(site), count - 1)
    return site


def _multiply(journal: Path, copies: int) -> None:
    """Copies every row that names the session or its turn, whatever tables this format has."""
    with closing(sqlite3.connect(journal, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000; BEGIN")
        db.execute("CREATE TEMP TABLE copies (session_id, turn_id)")
        # As random as real ids, which scatter over the indexes.
        new_ids = "INSERT INTO copies VALUES (lower(hex(randomblob(12))), lower(hex(randomblob(12))))"
        db.executemany(new_ids, [()] * copies)
        for (table,) in db.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall():
            columns = dict(
                db.execute("SELECT name, type FROM pragma_table_info(?) WHERE name != 'n'", [table])
            )
            texts = [f"o.{name}" for name, kind in columns.items() if kind == "TEXT"]
            if not texts:
                continue
            named = " OR ".join(f"{text} IN (:session, :turn)" for text in texts)
            renamed = "replace(replace({}, :session, c.session_id), :turn, c.turn_id)"
            values = [
                renamed.format(f"o.{name}") if f"o.{name}" in texts else f"o.{name}" for name in columns
            ]
            db.execute(
                f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(values)}"
                f" FROM copies c CROSS JOIN {table} o WHERE {named}",
                {"session": _SESSION, "turn": _TURN},
            )
        db.execute("COMMIT")
        db.execute("PRAGMA journal_mode = WAL")
