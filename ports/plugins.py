"""The `[plugins]` and `[tools.*]` tables."""

from ports.tables import Table


class PluginSettings(Table):
    disabled: tuple[str, ...] = ()


class CustomToolSettings(Table):
    command: tuple[str, ...]
