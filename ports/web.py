"""The `[web]` table."""

from ports.tables import Table


class WebSettings(Table):
    allowed_domains: list[str] | None = None
