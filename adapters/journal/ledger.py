"""What was spent: by each turn, and by UTC day, agent and model. The latter outlives the sessions."""

from datetime import UTC, date, datetime
from typing import Any

from adapters.journal.engine import Connection
from ports import events
from ports.journal import Spending
from ports.records import Record
from ports.usage import Usage

_AMOUNTS = ("unpriced", "input", "cached", "output", "reasoning")
SUMS = ", ".join(f"sum({name})" for name in (*_AMOUNTS, "usd"))


def _added(table: str) -> str:
    counts = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in _AMOUNTS)
    return f"{counts}, usd = round({table}.usd + excluded.usd, 12)"


_ENTER = f"""
INSERT INTO spending SELECT ?, coalesce(json_extract(settings, '$.agent'), ''),
    coalesce(?, json_extract(settings, '$.models[0].name'), ''), 1, ?, ?, ?, ?, ?, ?
FROM turns WHERE id = ?
ON CONFLICT (day, agent, model) DO UPDATE SET calls = spending.calls + 1, {_added("spending")}
"""
_CHARGE = f"""
INSERT INTO turn_usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (turn) DO UPDATE SET {_added("turn_usage")}
"""


def enter(db: Connection, record: Record) -> None:
    event = record.event
    if usage := events.usage_in(event):
        charge(db, event.turn_id, usage)
        day = datetime.fromtimestamp(record.at, UTC).date().isoformat()
        db.execute(_ENTER, (day, _model_in(event), *_amounts(usage), event.turn_id))


def charge(db: Connection, turn_id: str, usage: Usage) -> None:
    db.execute(_CHARGE, (turn_id, *_amounts(usage)))


def spent(db: Connection, day: date) -> dict[str | None, float]:
    query = "SELECT agent, round(sum(usd), 12) FROM spending WHERE day = ? AND usd > 0 GROUP BY agent"
    return {agent or None: usd for agent, usd in db.execute(query, (day.isoformat(),))}


def spending(db: Connection, first: date, last: date) -> list[Spending]:
    query = (
        f"SELECT day, agent, model, sum(calls), {SUMS} FROM spending WHERE day BETWEEN ? AND ?"
        " GROUP BY day, agent, model ORDER BY day, agent, model"
    )
    return [
        Spending(
            date.fromisoformat(day), agent or None, model, calls, unpriced, _priced(calls, unpriced, rest)
        )
        for day, agent, model, calls, unpriced, *rest in db.execute(
            query, (first.isoformat(), last.isoformat())
        )
    ]


def total(db: Connection, turns: str, key: str) -> Usage | None:
    """`turns` selects their ids, by the parameter ?1."""
    [(unpriced, *tokens, usd)] = db.execute(f"SELECT {SUMS} FROM turn_usage WHERE turn IN ({turns})", (key,))
    return None if unpriced is None else _usage(tokens, None if unpriced else round(usd, 12))


def _priced(calls: int, unpriced: int, amounts: list[Any]) -> Usage:
    return _usage(amounts[:-1], None if calls and calls == unpriced else round(amounts[-1], 12))


def _usage(tokens: list[Any], usd: float | None) -> Usage:
    return Usage(tokens[0], tokens[1], tokens[2], tokens[3], usd)


def _amounts(usage: Usage) -> tuple[float, ...]:
    tokens = (usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.reasoning_tokens)
    return (int(usage.cost_usd is None), *tokens, usage.cost_usd or 0)


def _model_in(event: events.Event) -> str | None:
    """None for the turn's first choice."""
    match event:
        case events.ModelReplied() if origin := event.message.origin:
            return f"{origin.provider}/{origin.model}"
        case events.ModelFailed():
            return event.model
        case events.ToolDecided():
            return "(judge)"
        case events.NoteAdded():
            return "(vision)"
    return None
