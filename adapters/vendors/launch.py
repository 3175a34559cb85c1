"""From a request to the command that starts a CLI."""

import json
import math
import os
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

from anyio import to_thread
from msgspec.structs import replace

from adapters.vendors import confinement
from adapters.vendors.account import Account
from adapters.vendors.capabilities import DEFAULT_MODEL, model_and_variant
from adapters.vendors.cli import Cli, Endpoint, Job, Prompt
from adapters.vendors.home import Folders
from adapters.vendors.identity import Identity
from adapters.vendors.installation import find_installation, search_path
from adapters.vendors.logins import Logins
from adapters.vendors.stand_ins import DUPLICATES
from adapters.vendors.user_settings import read_user_settings
from ports.model import ModelRequest
from ports.sandbox import Command, Sandbox, Workspace
from ports.scene import Scene
from ports.tools import ToolSpec
from ports.vendors import VendorSettings

_NETWORK_VARIABLES = (
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy "
    "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS TZ"
).split()
_PYTHON = os.path.realpath(sys.executable)


@dataclass(frozen=True, slots=True)
class Backend:
    """A CLI as the config has it."""

    cli: Cli
    settings: VendorSettings
    environ: Mapping[str, str]
    sandbox: Sandbox
    agentd_home: Path
    is_guarded: bool = False  # a plug-in may veto calls


@dataclass(frozen=True, slots=True)
class Launch:
    backend: Backend
    request: ModelRequest
    folders: Folders
    account: Account
    identity: Identity
    system: str
    prompt: Prompt
    resume: str | None

    @property
    def has_own_tools(self) -> bool:
        scene = self.request.scene
        return self.backend.settings.has_own_tools and scene is not None and scene.settings.use_tools

    @property
    def native(self) -> bool:
        return self.has_own_tools and self.backend.settings.tools == "native"

    @property
    def lent(self) -> dict[str, ToolSpec]:
        """By the names that the CLI is told."""
        cli, scene = self.backend.cli, self.request.scene
        tools = self.request.tools if scene and scene.settings.use_tools and cli.lent_prefix else ()
        wanted = (tool for tool in tools if not (self.native and tool.name in DUPLICATES))
        return {cli.renamed.get(tool.name, tool.name): tool for tool in wanted}

    @property
    def passed(self) -> dict[str, str]:
        environ, names = self.backend.environ, self.backend.settings.pass_env
        return {**{name: environ[name] for name in names if name in environ}, **self.account.env}

    async def command(self, mcp: Endpoint | None, gate: Endpoint, logins: Logins) -> Command:
        """Furnishes the private folders. Raises UsageError, ToolError or OSError."""
        scene, status = self.request.scene, await self.backend.sandbox.status()
        workspace = await confinement.turn_workspace(scene, self.native) if scene else None
        cli = self.backend.cli
        asks = cli.keeps_tools or (self.has_own_tools and cli.native_tools is not None)
        command = await to_thread.run_sync(
            self._command, workspace, status.masks, mcp, gate if asks else None
        )
        files = {**dict.fromkeys(cli.credentials), **self.account.files}
        await to_thread.run_sync(lambda: logins.lend(files, guarded=self.has_own_tools))
        return command

    def _command(
        self, workspace: Workspace | None, masks: bool, mcp: Endpoint | None, gate: Endpoint | None
    ) -> Command:
        cli, settings, folders = self.backend.cli, self.backend.settings, self.folders
        installation = find_installation(cli, settings, self.backend.environ)
        workspace = workspace or confinement.no_workspace(folders, (self.backend.agentd_home, Path.home()))
        job = self._job(workspace.root if self.native else str(folders.empty), mcp, gate)
        invocation = cli.invocation(job)
        files = {**invocation.files, **(self._hook_files(gate) if gate else {})}
        folders.furnish(files)

        obeyed = confinement.project_settings(cli, job.cwd, masks)
        confinement.check_commits(cli, workspace, obeyed)
        workspace = replace(workspace, hidden=(*workspace.hidden, *obeyed))
        readable = [
            *installation.needs,
            *map(os.path.expanduser, (*settings.readable, *settings.plugin_dirs)),
        ]
        readable += [str(folders.setup), str(folders.empty)]
        if gate:
            readable += [_PYTHON, os.path.join(sys.base_prefix, "lib")]
        if gate and masks:  # or one of its tools could take the hook out
            readable += [str(path) for path in files if path.is_relative_to(folders.home)]
        workspace = confinement.opened(workspace, readable, [str(folders.home)])
        env = {**self._environment(self.request.scene if self.native else None), **job.env, **invocation.env}
        argv = (*installation.argv, *invocation.args)
        stdin = cli.message(self.prompt)
        return Command(argv, workspace, env, math.inf, stdin, cwd=job.cwd, terminal=settings.terminal)

    def _job(self, cwd: str, mcp: Endpoint | None, gate: Endpoint | None) -> Job:
        cli, settings, choice = self.backend.cli, self.backend.settings, self.request.model
        (model, variant), setup = model_and_variant(cli, choice), self.folders.setup
        users = cli.user_settings if settings.user_mcp or cli.needs_user_settings else None
        client = shlex.join((_PYTHON, "-IS", str(setup / "hook.py"), str(setup / "channel.json")))
        return Job(
            settings,
            self.folders,
            None if model == DEFAULT_MODEL else model,
            choice.effort,
            self.system,
            self.prompt,
            cwd,
            self.resume,
            mcp,
            gate,
            # Any other code would let the call run.
            f"{client} || {{ echo '[agentd refused this call]' >&2; exit 2; }}" if gate else "",
            self.has_own_tools,
            self.native,
            self.identity,
            read_user_settings(cli.users_file(users, self.backend.environ)) if users else {},
            {**self.passed, **settings.env},
            variant,
        )

    def _hook_files(self, gate: Endpoint) -> dict[Path, str]:
        url, setup = urlsplit(gate.url), self.folders.setup
        channel = {"host": url.netloc, "path": url.path, "headers": gate.headers}
        return {
            setup / "hook.py": resources.files("adapters.vendors")
            .joinpath("hook_client.py")
            .read_text("utf-8"),
            setup / "channel.json": json.dumps({**channel, "allows": self.backend.cli.hook_allows}),
        }

    def _environment(self, scene: Scene | None) -> dict[str, str]:
        """`scene` is given if the CLI runs that turn's commands."""
        environ = self.backend.environ
        env = {"PATH": search_path(environ)}
        if scene:
            # The CLI reads these too, so an untrusted folder could send its login elsewhere.
            untrusted = scene.agent.env if scene.agent and not scene.agent.trusted else {}
            env |= {name: value for name, value in scene.env.items() if name not in untrusted}
        env |= {name: environ[name] for name in _NETWORK_VARIABLES if name in environ}
        direct = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1")))
        home = str(self.folders.home)
        return {
            **env,
            "NO_PROXY": direct,
            "no_proxy": direct,
            "HOME": home,
            "XDG_CACHE_HOME": f"{home}/.cache",
        }
