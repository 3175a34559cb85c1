"""What trusted bundles add to a service. This blocks."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from adapters.plugins.bundles.store import WAITING, Installed, StillTrusted, Store
from agentd.container.plugin_tools import profile_from
from agentd.settings import Settings
from ports.errors import UsageError, require_extra
from ports.hooks import Hook
from ports.mcp import BundledServerSettings, McpServerSettings
from ports.sandbox import Sandbox

if TYPE_CHECKING:
    from adapters.plugins.bundles.contents import Server


class TrustedBundles:
    def __init__(
        self,
        settings: Settings,
        home: Path,
        private: Sequence[Path],
        sandbox: Sandbox | None,
        warnings: list[str],
    ) -> None:
        """Raises UsageError if a trusted bundle that holds a guard cannot be used."""
        self.settings, self.hooks = settings, list[Hook]()
        self.guards_calls = False
        self._store, self._home, self._private, self._sandbox = Store(home), home, private, sandbox
        for name in self._store.names():
            if name not in settings.plugins.disabled:
                self._load(name, warnings)

    def _load(self, name: str, warnings: list[str]) -> None:
        digest = self._store.trusted_digest(name)
        may_guard = digest is not None
        try:
            bundle = self._store.get(name)
            if digest is None:
                return
            may_guard = bundle.record.has_guards
            if digest != bundle.digest():
                raise UsageError(
                    f"it has changed since it was trusted; run `agentd plugin update {name}` to "
                    f"restore it, or `agentd plugin trust {name}` to accept it"
                )
            self._add(bundle, digest, warnings)
            if (bundle.folder / WAITING).exists():
                warnings.append(f"an update of the bundle {name!r} waits for `agentd plugin trust {name}`")
        except UsageError as error:
            problem = f"the bundle {name!r} did not load: {error}"
            if may_guard:
                raise UsageError(f'{problem}. To do without it, add "{name}" to plugins.disabled') from None
            warnings.append(problem)

    def _add(self, bundle: Installed, digest: str, warnings: list[str]) -> None:
        from adapters.plugins.bundles.contents import read_contents
        from adapters.plugins.bundles.hook import BundleHook, Trusted
        from adapters.plugins.confined import Confinement
        from adapters.sandbox.choose import choose_sandbox

        settings, contents = self.settings, read_contents(bundle.root)
        profile = profile_from(
            settings.plugins.sandbox.get(bundle.name, {}), f"plugins.sandbox.{bundle.name}"
        )
        self._sandbox = self._sandbox or choose_sandbox(settings.sandbox.kind, self._home)
        confinement = Confinement(profile, [str(bundle.root)], self._private)
        trusted = Trusted(self._store, bundle, digest, confinement, self._sandbox)
        self.hooks += [BundleHook(trusted, handler) for handler in contents.hooks]
        self.guards_calls |= any(handler.event == "PreToolUse" for handler in contents.hooks)
        if contents.servers and (lacking := missing_extra(bundle.name)):
            warnings += lacking
            return

        servers = dict(settings.mcp.servers)
        for own_name, server in contents.servers.items():
            if (name := server_name(bundle.name, own_name)) in servers:
                raise UsageError(f"there is an MCP server named {name!r} already")
            fields = dict(server_settings(name, server, bundle.root))
            is_trusted = StillTrusted(self._store, bundle.name, digest)
            servers[name] = BundledServerSettings(**fields, is_trusted=is_trusted)
        mcp = settings.mcp.model_copy(update={"servers": servers})
        self.settings = settings.model_copy(update={"mcp": mcp})


def missing_extra(bundle: str) -> list[str]:
    """A warning, if its servers cannot run."""
    try:
        require_extra("mcp", "mcp", "each")
    except UsageError as error:
        return [f"the MCP servers of the bundle {bundle!r} are left out: {error}"]
    return []


def server_name(bundle: str, server: str) -> str:
    """As Claude Code names it, so that a bundle's matchers fit its own tools."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", f"plugin_{bundle}_{server}").rstrip("_")


def server_settings(name: str, server: "Server", root: Path) -> McpServerSettings:
    """Raises UsageError."""
    from adapters.mcp.launch import check
    from adapters.plugins.bundles.manifest import ROOT_VARIABLE

    quoted = msgspec.json.encode(str(root)).decode()[1:-1]
    table = msgspec.json.decode(msgspec.json.encode(server).decode().replace(ROOT_VARIABLE, quoted))
    for key in ("command", "cwd"):
        if table.get(key) == "." or table.get(key, "").startswith("./"):
            table[key] = str(root / table[key])
    if server.command:
        own = {"CLAUDE_PLUGIN_ROOT": str(root), "PYTHONDONTWRITEBYTECODE": "1"}
        table["env"] = {**own, **table.get("env", {})}
    try:
        check(name, settings := McpServerSettings.model_validate(table))
    except (ValueError, UsageError) as error:
        raise UsageError(f"the MCP server {name!r} cannot be used: {error}") from None
    return settings
