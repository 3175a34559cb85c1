"""Asks a CLI about itself: in the sandbox, as a run with no tools would start, in a home that is not kept."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio import to_thread
from msgspec.structs import replace

from adapters.vendors import home
from adapters.vendors.account import Account
from adapters.vendors.capabilities import DEFAULT_MODEL
from adapters.vendors.cli import Cli, Endpoint, Prompt
from adapters.vendors.identity import Identity
from adapters.vendors.installation import find_installation
from adapters.vendors.launch import Backend, Launch
from adapters.vendors.logins import Logins
from ports.errors import AgentdError, root_cause
from ports.model import ModelRequest
from ports.model_choice import ModelChoice
from ports.sandbox import Command, Sandbox
from ports.vendors import VendorSettings

_MOST_BYTES = 8 << 20
_NO_GATE = Endpoint("http://127.0.0.1:0/", "")  # so a hook can only refuse
_HIDES_USAGE = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"


class Unanswered(AgentdError):
    """Its message holds nothing that the CLI printed, since that could quote a login."""


@dataclass(frozen=True, slots=True)
class Probe:
    vendors: Mapping[str, VendorSettings]
    environ: Mapping[str, str]
    sandbox: Sandbox
    agentd_home: Path
    private: Sequence[Path]
    timeout: float = 30

    def settings(self, cli: Cli) -> VendorSettings:
        return self.vendors.get(cli.name) or VendorSettings()

    async def ask(self, cli: Cli, account: Account, args: Sequence[str]) -> str:
        """Its stdout. Raises Unanswered."""
        if problem := (await self.sandbox.status()).problem:
            raise Unanswered(f"there is no sandbox to ask it in. {problem}")
        output = bytearray()
        try:
            top = await to_thread.run_sync(self._make_folder)
            logins = Logins(home.Folders(top / cli.name))
            try:
                command = await self._command(cli, account, args, top, logins)
                ended = await self.sandbox.run(command, lambda chunk: _keep(output, chunk))
            finally:
                with anyio.CancelScope(shield=True):
                    await to_thread.run_sync(logins.take_back)
                    await to_thread.run_sync(home.remove, top)
        except Exception as group:
            if not isinstance(error := root_cause(group), AgentdError | OSError):
                raise
            raise Unanswered(f"it could not be asked: {error}") from None
        if ended.timed_out:
            raise Unanswered(f"it did not answer within {self.timeout:g} s")
        if ended.code:
            raise Unanswered(f"it exited with code {ended.code}")
        return output.decode("utf-8-sig", errors="replace")

    def _make_folder(self) -> Path:
        self.agentd_home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (parent := self.agentd_home.resolve() / "vendors").mkdir(mode=0o700, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="probe-", dir=parent))

    async def _command(
        self, cli: Cli, account: Account, args: Sequence[str], top: Path, logins: Logins
    ) -> Command:
        settings = self.settings(cli)
        backend = Backend(cli, settings, self.environ, self.sandbox, self.agentd_home)
        request = ModelRequest(ModelChoice(f"{cli.name}/{DEFAULT_MODEL}"), "", (), ())
        launch = Launch(
            backend, request, home.Folders(top / cli.name), account, Identity(), "", Prompt(""), None
        )
        run = await launch.command(None, _NO_GATE, logins)
        installation = await to_thread.run_sync(find_installation, cli, settings, self.environ)
        private = await to_thread.run_sync(lambda: {os.path.realpath(path) for path in self.private})
        hidden = (*run.workspace.hidden, *sorted(private - {*run.workspace.profile.writable}))
        return Command(
            (*installation.argv, *args),
            replace(run.workspace, hidden=hidden),
            {name: value for name, value in run.env.items() if name != _HIDES_USAGE or name in settings.env},
            self.timeout,
            cwd=run.cwd,
            on_errors=lambda chunk: None,
        )


def _keep(output: bytearray, chunk: bytes) -> None:
    output += chunk[: _MOST_BYTES - len(output)]
