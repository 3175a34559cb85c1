"""A site that every agentd sees at one path, since much of what it stores is keyed by absolute paths."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.scripts import MODELS
from tests.support.site import Site

TOP = "/stored"  # only in each process's own mount namespace
PROJECT = f"{TOP}/project"


def sample_sets():
    """Oldest first."""
    folders = [path for path in Path(__file__).parent.iterdir() if path.name.isdigit()]
    return sorted(folders, key=lambda path: int(path.name))


def can_move():
    probe = [*_mounts(), "true"]
    return shutil.which("bwrap") and subprocess.run(probe, capture_output=True).returncode == 0


def _mounts():
    command = ["bwrap", "--die-with-parent", "--tmpfs", "/"]
    for entry in Path("/").iterdir():
        if entry.is_symlink():
            command += ["--symlink", os.readlink(entry), str(entry)]
        elif entry.is_dir() and str(entry) != TOP:
            command += ["--dev-bind-try", str(entry), str(entry)]
    return command


class MovedSite(Site):
    """Its attributes are the real paths. The operator's agents are read-only, even for root."""

    def __init__(self, server, folder):
        super().__init__(server, folder)
        (folder / "agents").mkdir()
        (folder / "user").mkdir()
        self.command = [*_mounts(), "--bind", folder, TOP, "--ro-bind", folder / "agents", f"{TOP}/agents"]
        self.command += ["--chdir", PROJECT, sys.executable, "-P", "-m", "agentd"]
        self.env = {name: value.replace(str(folder), TOP) for name, value in self.env.items()}
        self.env |= {"HOME": f"{TOP}/user", "MODEL_URL": server.base_url("openai-chat")}

    def configure(self, **overrides):
        prices = {MODELS["openai-chat"]: {"input_price": 1.0, "output_price": 2.0}}
        super().configure(models=prices, agent_folders=[f"{TOP}/agents"], **overrides)

    def stop(self, daemon, how=signal.SIGKILL):
        """`daemon` is bubblewrap, which passes no signal on."""
        os.kill(self.client.status()["pid"], how)
        daemon.wait()
