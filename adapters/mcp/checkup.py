"""What would keep a server from starting, as far as that shows without starting it. This blocks."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from adapters.common.paths import shown
from adapters.common.safe_path import Places
from adapters.mcp.launch import Declared, check_request, unconfined_path
from adapters.mcp.repository import RepositoryFiles
from adapters.mcp.variables import Secrets, expanded
from ports.checkups import McpCheckup
from ports.errors import UsageError, require_extra
from ports.mcp import McpSettings


def check_up(settings: McpSettings, environ: Mapping[str, str], home: Path, cwd: str) -> McpCheckup:
    """The servers that a turn in `cwd` would get. A `.mcp.json` that is not trusted is only named."""
    found, _ = RepositoryFiles(home / "trusted").around(cwd)
    configured = {name: Declared(name, server) for name, server in settings.servers.items()}
    problems = {}
    for name, declared in sorted((found.servers | configured).items()):
        try:
            _check(declared, environ, home, cwd)
        except UsageError as error:
            problems[name] = shown(Secrets(declared.settings, environ).hide(str(error)))
    shadowed = [
        f"the MCP server {name} in .mcp.json is left out: the config has that name"
        for name in sorted(found.servers.keys() & configured.keys())
    ]
    sound = sorted({*found.servers, *configured} - problems.keys())
    return McpCheckup(sound, problems, frozenset(configured), [*found.warnings, *shadowed])


def _check(declared: Declared, environ: Mapping[str, str], home: Path, cwd: str) -> None:
    require_extra("mcp", "mcp", "it")
    written, path = declared.settings, environ.get("PATH", "")
    settings = expanded(written, environ)
    if written.url:
        check_request(settings.url or "", settings.headers)
        return
    if not (written.sandboxed or declared.directory):
        path, cwd = unconfined_path(settings, path, Places()), str(home / "mcp" / declared.name)
        settings = expanded(written, {**environ, "PATH": path})
    start = os.path.join(cwd, settings.cwd or declared.directory or "")
    if settings.cwd and not os.path.isdir(start):
        raise UsageError(f"its cwd {written.cwd} is not a directory; create it, or correct cwd")
    program = settings.command or ""
    if shutil.which(
        os.path.join(start, program) if "/" in program else program, path=settings.env.get("PATH", path)
    ):
        return
    if " " in program:  # and is not quoted, since people paste keys among arguments
        raise UsageError("its command is no program, and has a space; put the arguments in args")
    raise UsageError(f"there is no executable {written.command}; install it, or give its absolute path")
