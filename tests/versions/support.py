import json
import os
import subprocess

from agentd.service.workspaces import Workspaces
from tests.folders.support import put

_PERSON = ("-c", "user.name=Pat", "-c", "user.email=pat@example.org", "-c", "init.defaultBranch=main")


def git(folder, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", *_PERSON, *arguments], cwd=folder, env=env, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace").rstrip("\n")


def commit_by_hand(folder, files, message="By hand"):
    put(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def make_agent(root, name="ana", files=None):
    put(root, {"WACKYPUB_ROOT": "", f"{name}/AGENTS.md": f"Be {name}."})
    put(root / name, files or {})
    return root / name


def events_of(folder):
    return [
        text.split("\n")[0]
        for text in git(folder, "log", "-z", "--reverse", "--format=%B").split("\0")
        if text
    ]


def chain_of(folder, commit="HEAD"):
    return json.loads(git(folder, "log", "-1", "--format=%B", commit).partition("\nAGENT2AGENT: ")[2])


def files_of(folder, commit="HEAD"):
    return git(folder, "ls-tree", "-rz", "--name-only", commit).strip("\0").split("\0")


def everything_in(folder):
    return git(folder, "cat-file", "--batch", "--batch-all-objects")


def workspace(agent):
    return Workspaces(agent.service.setup, str(agent.cwd))


async def converse(agent, prompt="Go.", session_id=None, **options):
    """One of ana's turns, with its commits."""
    result = await agent.run(prompt, agent="ana", session_id=session_id, **options)
    await workspace(agent).inspect("ana")
    return result
