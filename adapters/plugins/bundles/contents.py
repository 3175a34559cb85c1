"""What a bundle would run, and what of it agentd ignores. This blocks, and raises UsageError."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, field

from adapters.plugins.bundles.manifest import FILE, BundleManifest, converted
from ports.bounds import Point
from ports.errors import UsageError
from ports.values import JsonObject, Value

POINTS: dict[str, Point] = {
    "SessionStart": "pre_session",
    "PreToolUse": "pre_tool",
    "PostToolUse": "post_tool",
    "PostToolUseFailure": "post_tool",
    "Stop": "post_session",
}
_OTHER_PARTS = "agents output-styles monitors themes workflows bin .lsp.json settings.json".split()
_OTHER_KEYS = "agents outputStyles lspServers monitors userConfig channels dependencies settings".split()
_NAMES = re.compile(r"[\w|, -]+")


class Handler(Value, frozen=True):
    event: str
    matcher: str
    command: Annotated[str, Meta(min_length=1)]
    args: tuple[str, ...] | None = None  # with these, no shell reads the command
    timeout: Annotated[float, Meta(gt=0, le=86400)] = 60
    in_background: bool = field(default=False, name="async")

    def matches(self, *names: str) -> bool:
        if self.matcher in ("", "*") or self.event == "Stop":
            return True
        if _NAMES.fullmatch(self.matcher):
            return any(one.strip() in names for one in re.split("[|,]", self.matcher))
        return any(re.search(self.matcher, name) for name in names)


class Server(Value, frozen=True, omit_defaults=True):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}


class _Group(Value, frozen=True):
    hooks: list[JsonObject]
    matcher: str | None = None


@dataclass(frozen=True, slots=True)
class Contents:
    manifest: BundleManifest
    hooks: list[Handler]
    servers: dict[str, Server]
    ignored: list[str]

    @property
    def has_guards(self) -> bool:
        return any(hook.event in ("PreToolUse", "Stop") for hook in self.hooks)


def read_contents(root: Path) -> Contents:
    manifest = BundleManifest.read(root)
    ignored = [f"{name}: agentd does not use it" for name in _OTHER_PARTS if (root / name).exists()]
    ignored += [f"{key} in {FILE}: agentd does not use it" for key in _OTHER_KEYS if key in manifest.fields]
    if manifest.has_inline("commands"):
        ignored.append(f"commands that are written in {FILE}: only files count")
    hooks = [
        handler
        for source, events in manifest.tables("hooks", "hooks/hooks.json")
        for event, groups in events.items()
        if event not in ("description", "$schema")
        for handler in _handlers(source, event, groups, ignored)
    ]
    servers = dict(_servers(manifest, ignored))
    return Contents(manifest, list(dict.fromkeys(hooks)), servers, list(dict.fromkeys(ignored)))


def _handlers(source: str, event: str, groups: Any, ignored: list[str]) -> Iterator[Handler]:
    if event not in POINTS:
        ignored.append(f"{event} hooks: agentd has no such event")
        return
    where = f"{source}: {event}"
    for group in converted(groups, list[_Group], where):
        matcher = group.matcher or ""
        try:
            re.compile("" if matcher == "*" else matcher)
        except (re.error, RecursionError, OverflowError) as error:
            raise UsageError(f"{where}: the matcher {matcher!r} is not valid: {error}") from None
        for hook in group.hooks:
            if (kind := hook.get("type", "command")) != "command":
                ignored.append(f"a {event} hook of type {kind}: only commands run")
            elif "if" in hook:
                ignored.append(f"a {event} hook with the condition {hook['if']}: only matchers are read")
            else:
                yield converted({**hook, "event": event, "matcher": matcher}, Handler, where)


def _servers(manifest: BundleManifest, ignored: list[str]) -> Iterator[tuple[str, Server]]:
    for source, servers in manifest.tables("mcpServers", ".mcp.json"):
        for name, table in servers.items():
            if name == "$schema":
                continue
            server = converted(table, Server, f"{source}: the server {name!r}")
            if (kind := table.get("type", "stdio")) not in ("stdio", "http", "streamable-http"):
                ignored.append(f"the MCP server {name}, of type {kind}: only stdio and http are spoken")
            elif bool(server.command) == bool(server.url):
                raise UsageError(f"{source}: the server {name!r} needs either a command or a url")
            else:
                extra = sorted(table.keys() - {"type", "description", *Server.__struct_fields__})
                ignored += [f"{key} of the MCP server {name}: agentd does not use it" for key in extra]
                yield name, server
