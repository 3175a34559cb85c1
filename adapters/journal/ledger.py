"""What was spent, by UTC day and agent. It outlives the sessions that spent it."""

from datetime import UTC, date, datetime
from sqlite3 import Connection

from ports.records import Record


def enter(db: Connection, record: Record) -> None:
    event = record.event
    if (usage := getattr(event, "usage", None)) and usage.cost_usd:
        db.execute(
            "INSERT INTO spending SELECT ?, coalesce(json_extract(settings, '$.agent'), ''), ?"
            " FROM turns WHERE id = ? ON CONFLICT DO UPDATE SET usd = round(usd + excluded.usd, 12)",
            (datetime.fromtimestamp(record.at, UTC).date().isoformat(), usage.cost_usd, event.turn_id),
        )


def spent(db: Connection, day: date) -> dict[str | None, float]:
    rows = db.execute("SELECT agent, usd FROM spending WHERE day = ?", (day.isoformat(),))
    return {agent or None: usd for agent, usd in rows}
