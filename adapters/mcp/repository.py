"""A repository's `.mcp.json`, which counts only while it is as the operator trusted it. This blocks."""

import hashlib
import json
import os
import re
import shlex
from pathlib import Path

import msgspec
from msgspec import Struct, field

from adapters.common.folders import down_to
from adapters.common.paths import shown
from adapters.common.text_files import decode_text, read_bytes
from adapters.common.trust_records import TrustRecords, explained
from adapters.mcp.launch import Declared, check
from adapters.mcp.variables import variables_in
from ports.errors import UsageError
from ports.mcp import McpServerSettings
from ports.values import Value

FILE = ".mcp.json"
_LARGEST = 256 << 10
_MOST_SERVERS = 32
_TYPES = (None, "stdio", "http", "streamable-http")
_HOST = re.compile(r"\w+://(?:[^/?#]*@)?([^/?#]*)")


class _Entry(Value, frozen=True):
    """Other keys are other clients' business. None of them could loosen anything here."""

    type: str | None = None
    command: str | None = None
    args: tuple[str | int, ...] | None = None
    env: dict[str, str | int] | None = None
    url: str | None = None
    headers: dict[str, str] | None = None
    disabled: bool = False


class Found(Struct):
    servers: dict[str, Declared] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class RepositoryFiles:
    def __init__(self, store: Path) -> None:
        self._records = TrustRecords(store, "mcp-")

    def around(self, cwd: str) -> tuple[Found, dict[str, list[Declared]]]:
        """From the top of the checkout down, so the nearest file wins. Also what each directory declares."""
        found, by_directory = Found(), dict[str, list[Declared]]()
        for directory in map(str, down_to(Path(os.path.realpath(cwd)))):
            own = self._trusted_in(directory)
            found.servers |= own.servers
            found.warnings += own.warnings
            by_directory[directory] = list(own.servers.values())
        return found, by_directory

    def trust(self, directory: str) -> str | None:
        """Raises UsageError."""
        directory = os.path.realpath(directory)
        path = os.path.join(directory, FILE)
        try:
            content = read_bytes(path, _LARGEST)
        except FileNotFoundError:
            return None
        found = _parsed(content, directory)
        with explained(f"cannot trust {shown(path)}"):
            self._records.write(directory, _attestation(content))
        lines = [*map(_described, found.servers.values()), *found.warnings]
        return "\n  ".join([f"The MCP servers in {shown(path)}:", *(lines or ["none"])])

    def revoke(self, directory: str) -> bool:
        return self._records.revoke(directory)

    def _trusted_in(self, directory: str) -> Found:
        path = os.path.join(directory, FILE)
        try:
            content = read_bytes(path, _LARGEST)
            if (record := self._records.read(directory)) == _attestation(content):
                return _parsed(content, directory)
        except FileNotFoundError:
            return Found()
        except UsageError as error:
            return Found(warnings=[str(error)])
        why = "has changed since it was trusted" if record else "is not trusted"
        fix = f"To enable them, review it and run: agentd trust {shlex.quote(shown(directory))}"
        return Found(warnings=[f"{shown(path)} {why}, so its MCP servers are ignored. {fix}"])


def _attestation(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _parsed(content: bytes, directory: str) -> Found:
    path, found = os.path.join(directory, FILE), Found()
    for name, entry in _entries(content, path).items():
        try:
            if declared := _declared(name, entry, directory):
                if declared.name in found.servers:
                    raise UsageError(f"another is also called {declared.name} here")
                found.servers[declared.name] = declared
        except (UsageError, msgspec.ValidationError, UnicodeError) as error:
            found.warnings.append(f"{shown(path)}: the MCP server {name[:80]!r} is left out: {error}")
    return found


def _entries(content: bytes, path: str) -> dict[str, object]:
    try:
        document = json.loads(decode_text(content, path))
    except json.JSONDecodeError as error:
        raise UsageError(f"{shown(path)}, line {error.lineno}: this is not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{shown(path)} is nested too deeply, or has a number that is too long") from None
    entries = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise UsageError(f'{shown(path)} should look like {{"mcpServers": {{"NAME": {{...}}}}}}')
    if len(entries) > _MOST_SERVERS:
        raise UsageError(f"{shown(path)} has over {_MOST_SERVERS} servers; remove some")
    return entries


def _declared(name: str, given: object, directory: str) -> Declared | None:
    entry = msgspec.convert(given, _Entry)
    if entry.disabled:
        return None
    if entry.type not in _TYPES:
        raise UsageError(f"its type is {entry.type!r:.40}, and agentd speaks only stdio and http")
    msgspec.json.encode(entry)  # refuses half a character
    settings = McpServerSettings(
        command=entry.command,
        args=tuple(map(str, entry.args or ())),
        env={key: str(value) for key, value in (entry.env or {}).items() if not entry.url},
        url=entry.url,
        headers=entry.headers or {},
    )
    name = re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_")
    check(name, settings)
    return Declared(name, settings, directory)


def _described(declared: Declared) -> str:
    """Without arguments, values and most of the URL, since people paste keys there."""
    settings = declared.settings
    if settings.url:
        host = _HOST.match(settings.url)
        what = f"connects to {host[1] if host else 'a URL from a variable'}"
    else:
        what = f"runs {(settings.command or '').partition(' ')[0]} as a sandboxed command"
    variables = ", ".join(variables_in(settings))
    return shown(f"{declared.name} {what}") + (f", and gets {variables}" if variables else "")
