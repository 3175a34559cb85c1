"""The `[http]` table."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, PositiveFloat, PositiveInt

from agentd.gate_settings import AbsolutePath
from agentd.http.addresses import split_authority, split_listen
from ports.tables import Table, Variable


def _listenable(text: str) -> str:
    split_listen(text)
    return text


def _host_name(text: str) -> str:
    try:
        return split_authority(text)[0]
    except ValueError:
        raise ValueError("should be a host's name, like agents.example.org") from None


class HttpSettings(Table):
    listen: Annotated[str, AfterValidator(_listenable)] | None = None
    token_env: Variable = "AGENTD_HTTP_TOKEN"
    auth: Literal["token", "none"] = "token"
    allowed_hosts: list[Annotated[str, AfterValidator(_host_name)]] = []
    allowed_origins: list[str] = []
    max_connections: PositiveInt = 1024
    io_timeout: PositiveFloat = 30
    ungranted_model: str | None = None
    secrets: list[Variable] = []
    cwd: AbsolutePath | None = None
    workspace_root: AbsolutePath | None = None
    max_concurrent: PositiveInt = 16
    max_retained: PositiveInt = 4096
    timeout: PositiveFloat = 3600

    def root(self, home: Path) -> str:
        """Of executions' own directories."""
        return self.workspace_root or default_root(home)


def default_root(home: Path) -> str:
    """Beside AGENTD_HOME, since agents can see nothing inside it."""
    return f"{home}-executions"
