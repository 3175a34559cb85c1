"""The work of `agentd plugin`, whether or not a daemon runs. This blocks, and raises UsageError."""

import shlex
from pathlib import Path

from adapters.plugins.bundles import install
from adapters.plugins.bundles.contents import Contents, Server, read_contents
from adapters.plugins.bundles.store import Installed, Origin, Store
from adapters.plugins.entry_points import declared
from agentd.config import load_settings
from agentd.container.plugin_bundles import missing_extra, server_name, server_settings
from agentd.container.plugin_tools import CustomTools
from ports.errors import UsageError
from ports.values import JsonObject


def add(home: Path, source: str, ref: str | None, path: str | None) -> JsonObject:
    store = Store(home)
    return _described(store, install.add(store, Origin(source, ref, path)).name)


def update(home: Path, name: str) -> JsonObject:
    changed = install.update(store := Store(home), name)
    return {**_described(store, name), "changed": changed}


def remove(home: Path, name: str) -> None:
    install.remove(Store(home), name)


def show(home: Path, name: str) -> JsonObject:
    (store := Store(home)).require(name)
    return _described(store, name)


def trust(home: Path, name: str) -> JsonObject:
    def check(bundle: Installed) -> None:
        for own_name, server in read_contents(bundle.root).servers.items():  # or the daemon could not start
            server_settings(server_name(name, own_name), server, bundle.root)

    install.trust(store := Store(home), name, check)
    return _described(store, name)


def revoke(home: Path, name: str) -> bool:
    return install.revoke(Store(home), name)


def everything(home: Path) -> list[JsonObject]:
    """Imports no plug-in, so it works while one is broken."""
    settings, store = load_settings(), Store(home)
    disabled = settings.plugins.disabled
    found: list[JsonObject] = []
    for name in store.names():
        try:
            bundle = _described(store, name)
        except UsageError as error:
            bundle = {"name": name, "kind": "bundle", "state": "damaged", "source": str(error)}
        found.append(bundle | ({"state": "disabled"} if name in disabled else {}))
    for one in declared(disabled):
        state = "disabled" if one.is_among(disabled) else "installed"
        found.append({"name": one.name, "kind": one.kind, "state": state, "source": one.distribution})
    for name, source in CustomTools(settings, []).sources.items():
        found.append({"name": name, "kind": "command", "state": "configured", "source": source})
    return found


def _described(store: Store, name: str) -> JsonObject:
    """The newest copy, which is the one that `trust` would put in force."""
    bundle, trusted, waiting = store.get(name), store.trusted_digest(name), store.waiting(name)
    state = "untrusted" if trusted is None else "trusted" if trusted == bundle.digest() else "changed"
    if waiting:
        bundle, state = waiting, "update waiting" if state == "trusted" else state
    record, contents = bundle.record, read_contents(bundle.root)
    return {
        "name": name,
        "kind": "bundle",
        "state": state,
        "version": contents.manifest.text("version"),
        "description": contents.manifest.text("description"),
        "source": record.origin.source,
        "ref": record.origin.ref,
        "path": record.origin.path,
        "commit": record.commit,
        "root": str(bundle.root),
        "skills": list(record.skills),
        "hooks": _hooks(contents),
        "mcp_servers": [_server(server_name(name, own), one) for own, one in contents.servers.items()],
        "ignored": [*contents.ignored, *record.left_out],
        "warnings": missing_extra(name) if contents.servers else [],
    }


def _hooks(contents: Contents) -> list[JsonObject]:
    return [
        {
            "event": hook.event,
            "matcher": hook.matcher,
            "command": hook.command if hook.args is None else shlex.join((hook.command, *hook.args)),
        }
        for hook in contents.hooks
    ]


def _server(name: str, server: Server) -> JsonObject:
    command = shlex.join((server.command, *server.args)) if server.command else None
    return {"name": name, "command": command, "url": server.url, "env": server.env, "headers": server.headers}
