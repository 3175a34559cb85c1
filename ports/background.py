"""The `[background]` table of the config, as the adapter of background commands receives it."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ports.tables import Table


class BackgroundSettings(Table):
    max_per_session: PositiveInt = 8
    max_total: PositiveInt = 128
    max_seconds: PositiveFloat = 4 * 3600  # that one may run
    wait_at_end: NonNegativeFloat = 120  # seconds that a finished answer waits for them, servers aside
