"""What all rows share: the options, the server, a workspace, and ways to start contenders."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from . import installing
from .contenders import PATIENCE, Agentd, Contender, Peer
from .daemon import launched, once_answering
from .model import Model
from .plans import MODELS, NOTES, Plan, require
from .processes import ROOT, ended, killed_after, on_the_measured_core

K = TypeVar("K")
V = TypeVar("V")


@dataclass
class Stage:
    model: Model
    folder: Path
    apis: Sequence[str] = tuple(MODELS)
    with_peers: bool = False
    rounds: int | None = None
    scale: float = 1

    def __post_init__(self) -> None:
        self.project = self.folder / "project"
        self.project.mkdir()
        (self.project / "notes.txt").write_bytes(NOTES)

    def sized(self, full: int, least: int = 2) -> int:
        return max(least, round(full * self.scale))

    def interleaved(self, runs: Mapping[K, Callable[[], V]], rounds: int) -> dict[K, list[V]]:
        """Every other round goes backwards, so that a drift in the machine's speed favours nobody."""
        samples: dict[K, list[V]] = {name: [] for name in runs}
        for number in range(self.rounds or rounds):
            for name in reversed(list(runs)) if number % 2 else runs:
                samples[name].append(runs[name]())
        return samples

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def site(self, api: str, *settings: str) -> Path:
        """A folder for a daemon. The window and the step limit are raised, so that no history is cut."""
        folder, model = self.new_folder(), f"bench/{MODELS[api]}"
        lines = (
            f'model = "{model}"',
            f'providers.bench = {{ api = "{api}", base_url = "{self.model.base_url(api)}" }}',
            f'models."{model}".context_window = 10_000_000',
            "limits.max_steps = 100_000",
            *settings,
        )
        (folder / "config.toml").write_text("\n".join(lines))
        return folder

    @contextmanager
    def agentd(self, site: Path) -> Iterator[Agentd]:
        with ExitStack() as stack:
            with on_the_measured_core():
                process = stack.enter_context(launched(site))
            yield Agentd(self.model, process.pid, site, self.project, once_answering(site, process))

    def clean_environment(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.new_folder())}

    @contextmanager
    def peer(self, module: str, python: str = sys.executable) -> Iterator[Peer]:
        url = self.model.base_url("openai-chat")
        command = [python, "-m", f"bench.compare.peers.{module}", url, MODELS["openai-chat"]]
        env, pipe = self.clean_environment() | installing.QUIET | {"PYTHONPATH": str(ROOT)}, subprocess.PIPE
        with on_the_measured_core():
            process = subprocess.Popen(command, env=env, cwd=self.project, stdin=pipe, stdout=pipe)
        with ended(process):
            yield Peer(self.model, process.pid, process)

    @contextmanager
    def loops(self) -> Iterator[dict[str, Contender]]:
        """A warm daemon for each API, and each peer's loop, by name."""
        with ExitStack() as stack:
            loops: dict[str, Contender] = {}
            for api in self.apis:
                loops[api] = stack.enter_context(self.agentd(self.site(api)))
            for name, peer in installing.LOOPS.items() if self.with_peers else ():
                loops[name] = stack.enter_context(self.peer(peer.module, peer.python))
            for loop in loops.values():
                loop.cpu_for(Plan(steps=self.sized(20)))
            yield loops

    def run(self, command: Sequence[str], env: Mapping[str, str]) -> str:
        """The output of a whole process."""
        none, pipe = subprocess.DEVNULL, subprocess.PIPE
        with on_the_measured_core():
            process = subprocess.Popen(
                command, env=env, cwd=self.project, stdin=none, stdout=pipe, stderr=pipe
            )
        with ended(process), killed_after(process, PATIENCE):
            output, errors = process.communicate()
        require(process.returncode == 0, f"{command[0]} failed: {(output + errors)[-600:]!r}")
        return output.decode()
