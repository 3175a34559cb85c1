"""The `[vendors.*]` tables."""

from ports.tables import Table


class VendorSettings(Table):
    binary: str | None = None
