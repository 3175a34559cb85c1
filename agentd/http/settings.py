"""The `[http]` table."""

from typing import Literal

from ports.tables import Table


class HttpSettings(Table):
    listen: str | None = None
    token_env: str | None = None
    auth: Literal["token", "none"] = "token"
    ungranted_model: str | None = None
