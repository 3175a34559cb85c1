"""The keys that real commands print with `--output json`, in one short scenario."""

import os
import shlex
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from agentd.testing import ScriptedServer
from tests.support.scripts import KEY, calls, write
from tests.support.site import Site
from tests.surface.facts import line

REPOSITORY = Path(__file__).parents[2]
# Their keys are a user's or a tool's, or another snapshot has them.
_OPAQUE = ("arguments", "data")
_REPLIES = (calls(write("a")), "Done.", calls(write("b")), "Done.", "Done.")
_SCENARIO = """
status
run :: --session s --turn-id t --approver park Go
approvals
approve :: {approval}
wait :: t
run :: --session s --turn-id u --approver park Go
approvals
deny :: {approval}
cancel :: u
mode :: s auto
sessions
show :: s
trace :: t
usage
models
prompt
policy explain :: bash ls
rewind :: t --dry-run
fork :: s --session f
sessions delete :: f
backup :: ../backup.db
agent new :: ana
agent list
agent inspect :: ana
agent render-prompt :: ana
agent read-memory :: ana
agent scratchpad create :: ana pears
agent scratchpad list :: ana
trust :: ana
schedule add :: job Go --every 1h
schedule pause :: job
schedule resume :: job
schedule list
schedule remove :: job
plugin add :: {repository}/config/plugins/tidy
plugin list
plugin show :: tidy
plugin remove :: tidy
doctor :: --offline
replay :: ../s.jsonl --cwd .
"""


def outputs():
    with site_with(_REPLIES) as site:
        site.configure(snapshots={"enabled": True})
        return list(_printed(site))


@contextmanager
def site_with(replies):
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(replies, api_key=KEY) as server:
        site = Site(server, Path(folder).resolve())
        site.forks = True
        site.env |= {"HOME": str(site.folder / "home"), "PATH": os.defpath}  # so no vendor's CLI is found
        with closing(site):
            yield site


def _printed(site):
    site.serve()
    known = {"repository": shlex.quote(str(REPOSITORY))}
    for step in _SCENARIO.strip().splitlines():
        command, _, arguments = step.format(**known).partition(" :: ")
        if command == "replay":
            site.agentd("export", "s", "--file", "../s.jsonl")
        ran = site.agentd(*command.split(), *shlex.split(arguments), "--output", "json")
        assert ran.stdout, ran
        printed = ran.result
        if command == "approvals":
            known["approval"] = printed["approvals"][0]["approval_id"]
        if command not in ("run", "wait", "cancel"):  # result.txt has theirs
            yield from (line(f"agentd {command} {path}", ["key"], output=True) for path in paths(printed))


def paths(value, path="", opaque=_OPAQUE):
    if isinstance(value, list):
        for item in value:
            yield from paths(item, f"{path}[]", opaque)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key not in opaque:
                yield from paths(inner, f"{path}.{key}", opaque)
