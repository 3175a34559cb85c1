"""The tables of the gate. The operator's config and a repository's own have these in common."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from ports.bounds import Point, ReminderTrigger
from ports.modes import MODES, Mode
from ports.tables import Table

_DOMAIN = re.compile(r"((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:\d{1,5})?", re.IGNORECASE)


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL")
    return text


def _absolute(path: str) -> str:
    if not os.path.isabs(path := os.path.expanduser(path)):
        raise ValueError(f"{path!r} must start with / or ~")
    return os.path.normpath(path)


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("list only the names of variables, never their values")
    return name


Text = Annotated[str, Field(min_length=1), AfterValidator(_no_nul)]
AbsolutePath = Annotated[Text, AfterValidator(_absolute)]


class RuleTable(Table):
    """A bare string stands for a rule with no examples."""

    rule: Text
    match: list[str] = []
    not_match: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"rule": value} if isinstance(value, str) else value

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> Any:
        return dump(self) if self.match or self.not_match else self.rule


class RulesTable(Table):
    allow: list[RuleTable] = []
    ask: list[RuleTable] = []
    deny: list[RuleTable] = []


class ProfileTable(Table):
    readable: list[AbsolutePath] = []
    writable: list[AbsolutePath] = []
    env: list[Annotated[str, AfterValidator(_variable)]] = []
    git_writes: bool = False
    network: bool | list[str] = False
    max_memory_mb: PositiveInt | None = None
    max_processes: PositiveInt | None = None

    @field_validator("network", mode="wrap")
    @classmethod
    def _domains(cls, value: object, convert: Any) -> bool | list[str]:
        try:
            network: bool | list[str] = convert(value)
        except ValueError:
            raise ValueError('should be true, false or a list of domains, like ["example.com"]') from None
        if isinstance(network, bool):
            return network
        for domain in network:
            if not _DOMAIN.fullmatch(domain):
                raise ValueError(
                    f"{domain!r} should look like example.com, *.example.com or example.com:8443"
                )
        return [domain.lower() for domain in network] or False


class HookTable(Table):
    name: Text
    point: Point
    command: Text
    timeout: PositiveFloat = 30
    tools: list[str] = []
    modes: Annotated[list[Mode], Field(min_length=1)] = list(MODES)
    guard: bool = True
    sandboxed: bool = True
    path_rules: bool = True
    sandbox: ProfileTable = ProfileTable()


class ReminderTable(Table):
    name: Text
    text: str | None = None
    trigger: ReminderTrigger | None = None
    point: Point | None = None
    interval: PositiveInt | None = None
    threshold: NonNegativeInt | None = None
    when: Literal["todos_empty", "todos_open"] | None = None
    guidance: dict[Mode, str] = {}
    enabled: bool = True


class RepositorySettings(Table):
    """`.agentd/config.toml`."""

    policy: RulesTable = RulesTable()
    sandbox: ProfileTable = ProfileTable()
    hooks: list[HookTable] = []
    reminders: list[ReminderTable] = []
