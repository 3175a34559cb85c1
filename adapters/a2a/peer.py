"""One configured remote agent."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from adapters.a2a.report import PeerError
from adapters.common.lazy import import_off_loop
from ports.peers import PeerSettings

if TYPE_CHECKING:
    from adapters.a2a.remote import Remote


class Peer:
    def __init__(self, name: str, settings: PeerSettings, environ: Mapping[str, str]) -> None:
        self.name, self.settings = name, settings
        self._token = environ.get(settings.token_env, "").strip() if settings.token_env else None
        self._remote: Remote | None = None

    @property
    def problem(self) -> str | None:
        """Why it cannot be used. That must not stop the turns that do not need it."""
        variable = f"{self.settings.token_env} (a2a.agents.{self.name}.token_env)"
        if self._token == "":
            return f"{variable} is not set in agentd's environment"
        if self._token and not (self._token.isascii() and self._token.isprintable()):
            return f"{variable} holds a character that cannot go in an HTTP header"
        return None

    async def remote(self) -> "Remote":
        """Raises PeerError."""
        if self.problem:
            raise PeerError(self.problem, unsent=True)
        if self._remote is None:
            module = await import_off_loop("adapters.a2a.remote")
            self._remote = self._remote or module.Remote(self.settings, self._token)
        return self._remote
