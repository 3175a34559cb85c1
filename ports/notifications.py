"""The `[[notifications]]` tables."""

from ports.tables import Table


class NotificationTable(Table):
    pass
