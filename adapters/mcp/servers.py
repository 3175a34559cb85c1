"""All the servers of a process, and which of their tools a turn gets."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from anyio.abc import TaskGroup
from msgspec import structs

from adapters.mcp.launch import Declared, Launcher, check
from adapters.mcp.on_demand import CallTool, SearchTools
from adapters.mcp.repository import RepositoryFiles
from adapters.mcp.server import Server
from adapters.mcp.tool import McpTool
from ports.capabilities import Capabilities
from ports.errors import AgentdError, UsageError, require_extra, suggestion
from ports.mcp import McpSettings, names_tool
from ports.media import Media
from ports.model import Model
from ports.sandbox import Sandbox
from ports.scene import Scene
from ports.tools import Tool

_MOST_SERVERS = 64  # a sandboxed one counts once for each workspace
_MOST_LISTED = 80  # OpenAI takes 128 tools, and a turn has others
_BYTES_PER_TOKEN = 4
_SHARE_OF_WINDOW = 10  # listed specs may take one part in so many


class McpServers:
    def __init__(self, home: Path, tasks: TaskGroup) -> None:
        self._home, self._tasks = home, tasks
        self._files = RepositoryFiles(home / "trusted")
        self._servers: list[Server] = []
        self._configured: dict[str, Declared] = {}
        self._in_force: tuple[Launcher, Media, Model | None] | None = None

    def configure(
        self,
        settings: McpSettings,
        environ: Mapping[str, str],
        sandbox: Sandbox,
        unconfined: Sandbox,
        media: Media,
        model: Model | None = None,
    ) -> None:
        """Starts nothing. `model` tells the size of a turn's window. Raises UsageError, before any change."""
        check_settings(settings)
        self._configured = {name: Declared(name, server) for name, server in settings.servers.items()}
        launcher = Launcher(self._home, settings, environ, sandbox, unconfined)
        self._in_force = launcher, media, model
        self._retire(lambda server: not launcher.would_repeat(server.launch))
        for server in self._servers:
            server.adopt(settings)

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        if self._in_force is None:
            return ()
        launcher, media, model = self._in_force
        granted = scene.settings.capabilities
        declared = [one for one in await self._declared(scene) if _may_use(granted, one.name)]
        servers = [server for one in declared if (server := await self._started(one, launcher, scene))]
        for server in servers:
            await server.until_listed()
            scene.warnings.extend(_warnings(server, scene))
        tools = [
            McpTool(server, offered, media)
            for server in servers
            for name, offered in (server.listing.tools if server.listing else {}).items()
            if granted is None or granted.grants_tool(name)
        ]
        tools.sort(key=lambda tool: tool.spec.name)
        listed = [tool for tool in tools if tool.offered.can_be_listed]
        size = sum(tool.offered.size for tool in listed) / _BYTES_PER_TOKEN
        if len(listed) > _MOST_LISTED or (
            size and size > await _listing_room(launcher.settings, model, scene)
        ):
            listed = []
        if len(listed) == len(tools):
            return tools
        # All stay callable by name, since models try that once they have seen a spec.
        by_name = {tool.spec.name: structs.replace(tool, listed=False) for tool in tools}
        by_name |= {tool.spec.name: tool for tool in listed}
        return [CallTool(by_name), SearchTools([one.name for one in declared], by_name), *by_name.values()]

    async def trust(self, directory: str) -> str | None:
        """What was trusted, or None if there is no `.mcp.json`. Raises UsageError."""
        return await to_thread.run_sync(self._files.trust, directory)

    async def revoke(self, directory: str) -> bool:
        real = await to_thread.run_sync(os.path.realpath, directory)
        existed = await to_thread.run_sync(self._files.revoke, real)
        self._retire(lambda server: server.launch.declared.directory == real)
        return existed

    async def _declared(self, scene: Scene) -> list[Declared]:
        found, by_directory = await to_thread.run_sync(self._files.around, scene.settings.cwd)

        configured = self._configured
        lapsed = [name for name, one in configured.items() if not await one.is_trusted()]
        scene.warnings.extend(
            f"the MCP server {name} is left out: its bundle was revoked or updated, so reload agentd"
            for name in lapsed
        )

        def is_withdrawn(server: Server) -> bool:
            declared = server.launch.declared
            if server.retired or declared.name in lapsed:
                return True
            return declared not in by_directory.get(declared.directory or "", [declared])

        self._retire(is_withdrawn)
        scene.warnings.extend(found.warnings)
        # Or a repository could take over what the operator's rules allow under that name.
        for name in sorted(found.servers.keys() & configured.keys()):
            scene.warnings.append(f"the MCP server {name} in .mcp.json is left out: the config has that name")
        return [one for name, one in sorted((found.servers | configured).items()) if name not in lapsed]

    async def _started(self, declared: Declared, launcher: Launcher, scene: Scene) -> Server | None:
        try:
            launch = await launcher.launch_for(declared, scene)
            server = next((server for server in self._servers if server.launch == launch), None)
            if server is None:
                require_extra("mcp", "mcp", "it")
                self._make_room()
                self._servers.append(server := Server(launch, launcher.settings, self._tasks))
        except AgentdError as error:
            scene.warnings.append(f"the MCP server {declared.name} is left out: {error}")
            return None
        server.want()
        return server

    def _make_room(self) -> None:
        if len(self._servers) < _MOST_SERVERS:
            return
        resting = (server for server in self._servers if not server.calls)
        oldest = min(resting, key=lambda server: server.last_wanted, default=None)
        if oldest is None:
            raise UsageError(f"{_MOST_SERVERS} others are busy")
        self._retire(lambda server: server is oldest)

    def _retire(self, is_over: Callable[[Server], bool]) -> None:
        for server in [server for server in self._servers if is_over(server)]:
            self._servers.remove(server)
            server.retire()


def check_settings(settings: McpSettings) -> None:
    """Raises UsageError."""
    for name, server in settings.servers.items():
        try:
            check(name, server)
        except UsageError as error:
            raise UsageError(f"mcp.servers.{name}: {error}") from None
    if settings.servers:
        require_extra("mcp", "mcp", "[mcp.servers]")


def _may_use(granted: Capabilities | None, server: str) -> bool:
    """Whether any of its tools could be granted. If not, it is neither started nor named."""
    prefix = f"mcp__{server}__"
    for pattern in granted.tools if granted else ("*",):
        fixed, star, _ = pattern.partition("*")
        if fixed.startswith(prefix) or (star and prefix.startswith(fixed)):
            return True
    return False


def _warnings(server: Server, scene: Scene) -> Iterator[str]:
    if server.listing is None:
        why = server.problem or "it is still starting, and joins a later turn"
        yield f"the MCP server {server.name} is left out: {why}"
        return
    yield from server.listing.warnings
    tools = server.listing.tools
    for layer in scene.settings.bounds.layers:  # a misspelt guard would never hold
        rules = (spec.rule.strip() for spec in (*layer.deny, *layer.ask))
        for name in (*rules, *(name for hook in layer.hooks for name in hook.tools)):
            if name.startswith(f"mcp__{server.name}__") and not any(names_tool(name, one) for one in tools):
                yield f"a rule or a hook names {name}, which matches no tool; {suggestion(name, tools)[:300]}"


async def _listing_room(settings: McpSettings, model: Model | None, scene: Scene) -> float:
    """In tokens."""
    window = None
    if model and scene.settings.models:
        with suppress(UsageError):  # the turn will fail with it
            window = (await model.describe(scene.settings.models[0].name, scene.settings.cwd)).context_window
    return (
        min(settings.max_listed_tokens, window / _SHARE_OF_WINDOW) if window else settings.max_listed_tokens
    )
