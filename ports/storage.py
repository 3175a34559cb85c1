"""The `[journal]` table."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from ports.tables import Table, Variable


class JournalSettings(Table):
    retention_days: PositiveFloat | None = None
    url: Annotated[str | None, Field(min_length=1, repr=False)] = None  # PostgreSQL's. None: SQLite
    password_env: Variable | None = None
    schema_name: Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]{0,62}$")] = "agentd"
    connections: Annotated[int, Field(ge=1, le=256)] = 8
