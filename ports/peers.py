"""The `[a2a]` table."""

from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ports.tables import Table
from ports.telemetry import is_http_url
from ports.tools import Approval


def _address(url: str) -> str:
    if not is_http_url(url) or {"?", "#"} & set(url):
        raise ValueError("should be an http or https URL with no password or query")
    return url


class PeerSettings(Table):
    url: Annotated[str, AfterValidator(_address)]  # the agent's, or its card's if it ends in .json
    description: str = ""
    token_env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    token_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    approval: Approval | None = None
    request_timeout: PositiveFloat = 60
    task_timeout: PositiveFloat = 86_400


class A2aSettings(Table):
    agents: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")], PeerSettings] = {}
    wait_at_end: NonNegativeFloat = 300
    max_pending: PositiveInt = 8  # in one session
    poll_interval: PositiveFloat = 5  # the longest
