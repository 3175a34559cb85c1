"""The snapshots port: a workspace's files as they were. And the `[snapshots]` table."""

from typing import Protocol

from ports.tables import Table


class SnapshotSettings(Table):
    pass


class Snapshots(Protocol):
    pass
