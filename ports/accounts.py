"""The `[accounts.CLI.ALIAS]` tables, and what is reported of accounts, quota and models."""

import os
import re
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from ports.tables import Table
from ports.values import Value

ALIAS = re.compile(r"[a-z0-9][a-z0-9_-]{0,31}")


def _absolute(path: str) -> str:
    if "\0" in path or not os.path.isabs(path := os.path.expanduser(path)):
        raise ValueError("should be an absolute path, or start with ~/")
    return path


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("should be the name of a variable, in capitals, and not the key itself")
    return name


_Variable: TypeAlias = Annotated[str, AfterValidator(_variable)]


class QuotaProfile(Table):
    unlimited: bool = False
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1, strict=True)]] = {}  # by a limit's name or glob


class AccountSettings(QuotaProfile):
    directory: Annotated[str, AfterValidator(_absolute)] | None = None  # holds the files of a login
    api_key_env: _Variable | None = None  # the daemon's variable
    api_key_as: _Variable | None = None  # the name under which the CLI gets it

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.directory and self.api_key_env:
            raise ValueError("set either directory or api_key_env")
        if self.unlimited and self.thresholds:
            raise ValueError("set either unlimited or thresholds")
        if self.api_key_as and not self.api_key_env:
            raise ValueError("api_key_as needs api_key_env")
        return self


class Limit(Value, frozen=True, omit_defaults=True):
    name: str  # such as "5h" or "weekly"
    remaining: float  # a fraction
    refresh_date: int | None = None  # Unix seconds


class Quota(Value, frozen=True, omit_defaults=True):
    """Its headline is its tightest limit."""

    model: str  # a glob
    remaining: float | None  # None when it is unknown
    refresh_date: int | None = None
    limits: tuple[Limit, ...] = ()


class Spent(Value, frozen=True):
    """What a run was told."""

    model: str
    until: int  # Unix seconds


class AccountReport(Value, frozen=True):
    cli: str
    account: str
    source: str | None  # the login's folder or the key's variable
    pinned: bool
    unlimited: bool
    thresholds: dict[str, float]
    usage: tuple[Quota, ...]
    unknown: str | None  # why there are no figures
    held: dict[str, str]  # by a model's name or glob, why it is not used on this account for now
    problem: str | None  # why the account cannot be used at all


class ModelReport(Value, frozen=True):
    name: str
    kind: Literal["api", "cli"]
    roles: tuple[str, ...]  # what the config uses it for
    variants: tuple[str, ...]
    context_window: int | None
    priced: bool | None  # None if the model cannot be looked up
    usable: bool
    reason: str | None  # why it is not


class Fault(Value, frozen=True):
    detail: str
    fix: str
    fatal: bool = True  # no turn can run on the CLI
    of_login: bool = False  # a daemon may have a login or a key that this process lacks


class CliCheckup(Value, frozen=True):
    cli: str
    installed: bool
    facts: tuple[str, ...] = ()  # what is in order
    faults: tuple[Fault, ...] = ()
