"""The `[journal]` table."""

from typing import Annotated, TypeAlias

from pydantic import Field, PositiveFloat

from ports.tables import Table, Variable, shaped

_Schema: TypeAlias = Annotated[
    str,
    shaped(
        r"(?!pg_)[a-z_][a-z0-9_]{0,62}",
        "up to 63 lower-case letters, digits and underscores, with no digit or pg_ at the start",
    ),
]


class JournalSettings(Table):
    retention_days: PositiveFloat | None = None
    url: Annotated[str | None, Field(min_length=1, repr=False)] = None  # PostgreSQL's. None: SQLite
    password_env: Variable | None = None
    schema_name: _Schema = "agentd"
    connections: Annotated[int, Field(ge=1, le=256)] = 8
