"""Bundles and Python distributions, made on the spot."""

import json
import os
import subprocess
from pathlib import Path

from agentd.api import Extensions, Settings
from agentd.container.plugins import load_plugins

EXAMPLES = Path(__file__).parents[2] / "config/plugins"


def write_files(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def make_bundle(folder, files=None, **manifest):
    return write_files(folder, {".claude-plugin/plugin.json": {"name": "kit", **manifest}, **(files or {})})


def hooks(event, command, matcher=None, **more):
    group = {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}
    return {"hooks/hooks.json": {"hooks": {event: [group]}}}


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@localhost"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True
    )
    return done.stdout.decode().strip()


def commit_all(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "-m", "More")
    return git(folder, "rev-parse", "HEAD")


def load(home, embedded=None, **config):
    return load_plugins(Settings(**config), home, embedded or Extensions())


def results(rig):
    return rig.server.requests[-1].tool_results
