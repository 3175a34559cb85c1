"""The daemon's HTTP front door: its port, its token, and what a reload changes."""

import os
import stat
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from socket import socket

import structlog
from anyio import to_thread

from agentd import places
from agentd.http.addresses import bound, split_listen, url_of
from agentd.http.options import HostOptions
from agentd.http.server import serving
from agentd.http.turns.table import open_turn_executions
from agentd.service.acceptance import gate_settings
from agentd.service.requests import TurnRequest
from agentd.service.service import Service
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.errors import UsageError

log = structlog.get_logger()


class Token:
    """A variable that holds it leaves the environment, so that no child of the daemon can inherit it."""

    def __init__(self) -> None:
        self._taken: dict[str, str] = {}

    def read(self, name: str) -> str:
        """Blocks. Raises UsageError."""
        if name in os.environ:
            self._taken[name] = os.environ.pop(name)
        if token := environment().get(name) or self._taken.get(name):
            return token.strip()
        raise UsageError(
            f"http.listen needs a token: set {name}, as a variable or a systemd credential, "
            'or set http.auth = "none" to serve anyone on loopback'
        )


@contextmanager
def open_door(settings: Settings) -> Iterator["Door"]:
    """Binds the port. Raises UsageError."""
    assert settings.http.listen is not None
    with bound(settings.http.listen) as listener:
        yield Door(listener, settings)


class Door:
    def __init__(self, listener: socket, settings: Settings) -> None:
        self.url, self._listener, self._token = url_of(listener), listener, Token()
        self._home, self._own_name = Path(places.home()), split_listen(settings.http.listen or "")[0]
        self.options = self.options_for(settings)

    def options_for(self, settings: Settings) -> HostOptions:
        """For the address that is bound, whatever the config now says. Blocks. Raises UsageError."""
        http = settings.http
        options = HostOptions(
            token=self._token.read(http.token_env) if http.auth == "token" else None,
            allowed_hosts=(self._own_name, *http.allowed_hosts),
            allowed_origins=http.allowed_origins,
            max_connections=http.max_connections,
            io_timeout=http.io_timeout,
            max_concurrent=http.max_concurrent,
            max_retained=http.max_retained,
        )
        options.check(self._listener.getsockname()[0])
        return options

    @asynccontextmanager
    async def serving(self, service: Service) -> AsyncIterator[None]:
        async with (
            open_turn_executions(service, self._home) as executions,
            serving(executions, self._listener, lambda: self.options, lambda: service.metrics),
        ):
            yield

    async def check_workspace(self, service: Service) -> str | None:
        """Returns the host that they are pinned to. Raises UsageError if executions have nowhere to work."""
        settings = service.settings
        key, cwd = "http.cwd", settings.http.cwd
        try:
            with ExitStack() as held:
                if cwd is None:
                    key, root = "http.workspace_root", settings.http.root(self._home)
                    cwd = held.enter_context(await to_thread.run_sync(_trial_directory, root))
                return (await gate_settings(TurnRequest("", cwd), settings, service.ports)).pinned_to
        except (OSError, UsageError) as error:
            raise UsageError(f"executions cannot work in {key}: {error}") from None

    async def check_defaults(self, service: Service) -> None:
        """Raises UsageError if the config would make executions fail."""
        if host := await self.check_workspace(service):
            fix = "put http.workspace_root, or http.cwd, under cluster.shared_workspaces"
            log.warning(
                "only a worker on this host can run the executions that start here", host=host, fix=fix
            )
        try:
            if model := service.settings.http.ungranted_model:
                await service.ports.model.describe(model, service.settings.http.cwd or "/")
        except UsageError as error:
            raise UsageError(f"http.ungranted_model: {error}") from None


def _trial_directory(root: str) -> tempfile.TemporaryDirectory[str]:
    """Blocks. Raises OSError and UsageError."""
    os.makedirs(root, mode=0o700, exist_ok=True)
    if os.stat(root).st_mode & stat.S_ISVTX or Path.home().resolve().is_relative_to(os.path.realpath(root)):
        raise UsageError(f"{root} would be hidden from every turn; name a directory that holds nothing else")
    if not os.access(root, os.W_OK):
        raise UsageError(f"{root} is not writable")
    return tempfile.TemporaryDirectory(dir=root)
