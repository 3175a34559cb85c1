"""From a server as it is declared to all that it takes to reach it, for one turn."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from anyio import to_thread
from msgspec.structs import replace

from adapters.common.safe_path import Places
from adapters.mcp.variables import Secrets, expanded, variables_in
from ports.errors import UsageError
from ports.mcp import SERVER_NAME, BundledServerSettings, McpServerSettings, McpSettings
from ports.sandbox import Sandbox, Workspace
from ports.scene import Scene

_HEADER_NAME, _HEADER_VALUE = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[\t -~]*")
# The home directory is read-only in a sandbox, and npx cannot run without a cache. npm expands this.
_SANDBOX_DEFAULTS = {"npm_config_cache": "${XDG_CACHE_HOME}/npm"}


@dataclass(frozen=True, slots=True)
class Declared:
    name: str
    settings: McpServerSettings = field(repr=False)
    directory: str | None = None  # holds the .mcp.json that it is from. None: the config

    async def is_trusted(self) -> bool:
        settings = self.settings
        return not isinstance(settings, BundledServerSettings) or await to_thread.run_sync(
            settings.is_trusted
        )


@dataclass(frozen=True, slots=True)
class Launch:
    """Turns with equal ones share a server."""

    declared: Declared
    settings: McpServerSettings = field(repr=False)  # expanded, and with the whole environment
    secrets: Secrets = field(repr=False, compare=False)
    variables: Mapping[str, str | None] = field(repr=False)  # those that it names, as they were
    sandbox: Sandbox | None = None  # None for a server that is reached by its URL
    workspace: Workspace = Workspace("/")  # noqa: RUF009


def check(name: str, settings: McpServerSettings) -> None:
    """Raises UsageError."""
    if not SERVER_NAME.fullmatch(name):
        raise UsageError("its name may hold only letters, digits, hyphens, and single underscores between")
    if bool(settings.command) == bool(settings.url):
        raise UsageError("it needs either a command or a url")
    for key in ("args", "env", "cwd", "sandboxed") if settings.url else ("headers",):
        if getattr(settings, key):
            raise UsageError(f"{key} has no meaning with a {'url' if settings.url else 'command'}")


@dataclass(frozen=True, slots=True)
class Launcher:
    home: Path
    settings: McpSettings
    environ: Mapping[str, str] = field(repr=False)
    sandbox: Sandbox
    unconfined: Sandbox

    async def launch_for(self, declared: Declared, scene: Scene) -> Launch:
        """Raises UsageError or ToolError."""
        environ = self._variables_for(declared, scene)
        settings, secrets = expanded(declared.settings, environ), Secrets(declared.settings, environ)
        variables = {name: environ.get(name) for name in variables_in(declared.settings)}
        if declared.settings.url:
            check_request(settings.url or "", settings.headers)
            return Launch(declared, settings, secrets, variables)
        if settings.sandboxed or declared.directory:
            status = await self.sandbox.status()
            if problem := status.problem_in(scene.settings.mode):
                raise UsageError(problem)
            sandbox, workspace = self.sandbox, await self._confined(scene)
            env = {"PATH": scene.settings.search_path, **(_SANDBOX_DEFAULTS if status.kind != "off" else {})}
        else:
            sandbox, workspace = self.unconfined, Workspace(str(self.home / "mcp" / declared.name))
            path = await to_thread.run_sync(self._prepare, settings, workspace.root, scene.rules.workspace)
            settings = expanded(declared.settings, {**environ, "PATH": path})
            env = {"PATH": path}
        cwd = settings.cwd or declared.directory
        whole = settings.model_copy(update={"env": env | settings.env, "cwd": cwd})
        return Launch(declared, whole, secrets, variables, sandbox, workspace)

    def would_repeat(self, launch: Launch) -> bool:
        """Whether a server that was launched under earlier settings may stay."""
        declared = launch.declared
        if launch.sandbox not in (None, self.sandbox, self.unconfined):
            return False
        if declared.directory:  # its turns will tell
            return True
        same_values = all(self.environ.get(name) == value for name, value in launch.variables.items())
        return same_values and self.settings.servers.get(declared.name) == declared.settings

    def _variables_for(self, declared: Declared, scene: Scene) -> Mapping[str, str]:
        if declared.directory is None:
            return self.environ
        environ, granted = {**self.environ, **scene.env}, scene.settings.capabilities
        if granted is None:
            return environ
        return {name: environ[name] for name in ("HOME", "PATH", *granted.secrets) if name in environ}

    async def _confined(self, scene: Scene) -> Workspace:
        profile = scene.settings.bounds.profile
        network = self.settings.sandbox_network or profile.network
        return await scene.rules.confine_hook(replace(profile, network=network, git_writes=False))

    def _prepare(self, settings: McpServerSettings, own_folder: str, workspace: Workspace) -> str:
        """The PATH of a server that has no sandbox. Blocks."""
        try:
            os.makedirs(own_folder, mode=0o700, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot make {own_folder}: {error.strerror}") from None
        places = Places((workspace.root, *workspace.profile.writable))
        return unconfined_path(settings, self.environ.get("PATH", ""), places)


def unconfined_path(settings: McpServerSettings, whole: str, places: Places) -> str:
    """The PATH without what an agent can write. Raises UsageError if the program is there. Blocks."""
    if "PATH" not in settings.env:  # or the operator has said where to look
        places.check_program(settings.command or "", whole)
    return places.search_path(whole)


def check_request(url: str, headers: Mapping[str, str]) -> None:
    """The HTTP client's own errors would quote them."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable():
        raise UsageError("its url should look like https://example.com/mcp")
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
            raise UsageError(f"its header {name[:60]!r} holds a character that HTTP does not allow")
