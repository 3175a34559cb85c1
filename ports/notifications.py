"""The `[[notifications]]` tables."""

from typing import Annotated, Self, get_args

from pydantic import Field, PositiveFloat, model_validator

from ports.tables import Table
from ports.turns import Status

LONGEST_DELAY = 300  # seconds between two attempts
SHELF_KIND = "notifications"


class NotificationTable(Table):
    name: Annotated[str, Field(min_length=1, max_length=200)]  # its place in the journal goes by this
    url: str | None = None
    url_env: str | None = None
    secret_env: str | None = None
    text_only: bool = False
    command: Annotated[list[str], Field(min_length=1)] | None = None
    env: list[str] = []  # names of agentd's variables, for the command
    on: Annotated[list[Status], Field(min_length=1)] = list(get_args(Status))
    agents: Annotated[list[str], Field(min_length=1)] | None = None
    children: bool = False
    timeout: Annotated[float, Field(gt=0, le=120)] = 10
    retry_delay: Annotated[float, Field(gt=0, le=LONGEST_DELAY)] = 1
    retry_for: PositiveFloat = 86400

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if sum(value is not None for value in (self.url, self.url_env, self.command)) != 1:
            raise ValueError("give exactly one of url, url_env and command")
        if self.command and self.secret_env is not None:
            raise ValueError("secret_env signs a webhook; pass a command its secrets with env")
        if self.env and not self.command:
            raise ValueError("env is for a command; a webhook takes url_env and secret_env")
        return self
