"""The console's place in the daemon. Nothing listens, and no web server is imported, until it is wanted."""

import socket
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup

from agentd.console.logins import Logins
from agentd.http.addresses import bound, url_of
from agentd.service.console import Account, Invitation, LoginInfo
from agentd.service.service import Service
from ports.errors import AgentdError, UsageError

if TYPE_CHECKING:
    from agentd.console.app import App

log = structlog.get_logger()


@asynccontextmanager
async def open_console(service: Service, home: Path) -> AsyncIterator["Console"]:
    logins = await to_thread.run_sync(Logins, home / "console.json", service.ports.clock)
    async with anyio.create_task_group() as tasks:
        service.console = console = Console(service, logins, tasks)
        await console.resume()
        yield console
        tasks.cancel_scope.cancel()


class Console:
    def __init__(self, service: Service, logins: Logins, tasks: TaskGroup) -> None:
        self._service, self._logins, self._tasks = service, logins, tasks
        self._app: App | None = None
        self._starting = anyio.Lock()

    async def resume(self) -> None:
        """Listen if the config or a browser expects it. The daemon's turns do not depend on that."""
        try:
            if self._service.settings.console.listen or self._logins.live():
                await self._listen()
        except AgentdError as error:
            log.warning("the console is not served", reason=str(error))

    def reloaded(self) -> None:
        """Pages connect again, with the rights that the new config gives them."""
        if self._app:
            self._app.streams.end()

    async def invite(self, account: Account, user: str) -> Invitation:
        await self._listen()
        code, expires_at = self._logins.new_code(account, user)
        url = self._service.settings.console.url or f"http://{self._logins.address}"
        return Invitation(f"{url}/#login={code}", expires_at)

    def logins(self) -> list[LoginInfo]:
        return [login.info for login in self._logins.live()]

    async def revoke(self, login_ids: Collection[str]) -> None:
        try:
            await self._logins.revoke(login_ids)
        finally:
            if self._app:
                self._app.streams.end(login_ids)

    def withdraw_invitations(self, uid: int | None) -> None:
        self._logins.drop_codes(uid)

    async def _listen(self) -> None:
        async with self._starting:
            if self._app:
                return
            listener = await self._bind()
            try:
                await self._logins.move_to(url_of(listener).removeprefix("http://"))
                await to_thread.run_sync(import_module, "agentd.console.app")  # slow, so off the loop
                from agentd.console.app import App

                self._app = await to_thread.run_sync(App, self._service, self._logins)
            except BaseException:
                listener.close()
                raise
            self._tasks.start_soon(self._app.serve, listener)
            log.info("serving the console", url=url_of(listener))

    async def _bind(self) -> socket.socket:
        if listen := self._service.settings.console.listen:
            try:
                return await to_thread.run_sync(bound, listen)
            except UsageError as error:
                await self._logins.move_to("")
                raise UsageError(f"console.listen: {error}") from None
        if self._logins.live() and self._logins.address.startswith("127.0.0.1:"):
            with suppress(UsageError):
                return bound(self._logins.address)
        return bound("127.0.0.1:0")
