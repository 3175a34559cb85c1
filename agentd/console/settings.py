"""The `[console]` table."""

from ports.tables import Table


class ConsoleSettings(Table):
    pass
