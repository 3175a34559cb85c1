"""The peers' pinned versions, each in an environment of its own, and the network that the run stays in."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .processes import ROOT

CACHE = ROOT / ".venv-peers"
_OPENAI = "openai==3.76.1"
CLAUDE_CODE = "@anthropic-ai/claude-code@2.1.358"
CLAUDE = CACHE / "claude-code/node_modules/.bin/claude"
QUIET = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


@dataclass(frozen=True)
class Loop:
    module: str
    pins: Sequence[str]
    is_framework: bool = True

    @property
    def python(self) -> str:
        return str(CACHE / self.module / "bin/python")


LOOPS = {
    "LangGraph": Loop(
        "on_langgraph", ("langgraph==1.3.6", "langchain==1.7.1", "langchain-openai==1.8.11", _OPENAI)
    ),
    "openai-agents": Loop("on_openai_agents", ("openai-agents==0.28.0", _OPENAI)),
    "pydantic-ai": Loop("on_pydantic_ai", ("pydantic-ai-slim[openai]==2.82.0", _OPENAI)),
    "a plain loop on the openai SDK": Loop("on_openai", (_OPENAI,), is_framework=False),
}


def program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"the benchmark needs {name} on PATH")


def isolated(command: Sequence[str]) -> list[str]:
    """In a network that has only loopback."""
    return [program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--", *command]


def clean_path() -> str:
    folders = [os.path.dirname(found) for name in ("node", "bwrap") if (found := shutil.which(name))]
    return os.pathsep.join(dict.fromkeys((*folders, "/usr/bin", "/bin")))


def install_loops() -> None:
    for loop in LOOPS.values():
        _once(CACHE / loop.module, " ".join(loop.pins), partial(_pip, loop))


def install_claude_code() -> None:
    _once(CACHE / "claude-code", CLAUDE_CODE, _npm)


def _once(folder: Path, pins: str, install: Callable[[Path], None]) -> None:
    stamp, wanted = folder / "installed", f"{pins} for {sys.version}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {pins}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install(folder)
        stamp.write_text(wanted)


def _pip(loop: Loop, folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    options = ("--quiet", "--disable-pip-version-check")
    subprocess.run([loop.python, "-m", "pip", "install", *options, *loop.pins], check=True, stdout=sys.stderr)


def _npm(folder: Path) -> None:
    options = ("--prefix", str(folder), "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts")
    subprocess.run([program("npm"), "install", *options, CLAUDE_CODE], check=True, stdout=sys.stderr)
    # This puts the native binary in place, and may also run it.
    package = folder / "node_modules" / CLAUDE_CODE.rpartition("@")[0]
    with tempfile.TemporaryDirectory() as home:
        command, env = isolated([program("node"), "install.cjs"]), {"PATH": clean_path(), "HOME": home}
        subprocess.run(command, cwd=package, env=env, check=True, stdout=sys.stderr)
