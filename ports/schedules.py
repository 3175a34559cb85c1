"""The `[schedules]` and `[heartbeat]` tables."""

from ports.tables import Table


class ScheduleTable(Table):
    pass


class HeartbeatTable(Table):
    pass
