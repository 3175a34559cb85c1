import io
import re
import shutil

import pytest

from agentd.api import Settings
from agentd.container import archive
from agentd.container.replay import read_turns, replay, replay_policy, with_subagents
from agentd.replay.terms import Terms
from tests.journal.support import chosen_address
from tests.support.scripts import config_for


class Tape:
    """Exports what a rig has run, and replays it in another directory, with no key."""

    def __init__(self, rig, monkeypatch):
        self.rig, self._monkeypatch = rig, monkeypatch
        self.cwd = rig.cwd.with_name("elsewhere-and-longer")
        self.cwd.mkdir()

    def keep_files(self):
        shutil.copytree(self.rig.cwd, self.cwd, dirs_exist_ok=True)

    def export(self, *sessions, subagents=False):
        sessions, file = sessions or ["s"], io.BytesIO()
        chosen = with_subagents(self.rig.home, sessions, chosen_address()) if subagents else sessions
        archive.export_sessions(self.rig.home, chosen, file, postgres=chosen_address())
        return file.getvalue()

    async def replay(self, config=None, export=None, ignore=(), **terms):
        terms = Terms(str(self.cwd), ignored=[re.compile(text) for text in ignore], **terms)
        return await self._run(replay, config, export, terms)

    async def recheck(self, config=None, export=None, cwd=None, mode=None):
        return await self._run(replay_policy, config, export, cwd, mode)

    async def _run(self, function, config, export, *more):
        sessions = read_turns(io.BytesIO(export or self.export()), "tape")
        turns = [turn for its_turns in sessions.values() for turn in its_turns]
        server = self.rig.server
        settings, before = Settings(**config_for(server, **config or {})), len(server.requests)
        with self._monkeypatch.context() as patch:
            patch.delenv("TEST_KEY")
            found = await function(settings, self.rig.home, turns, *more)
        assert len(server.requests) == before
        return found


@pytest.fixture
def tape(rig, monkeypatch):
    return Tape(rig, monkeypatch)
