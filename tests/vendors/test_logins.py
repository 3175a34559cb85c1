"""Which login a run gets, and what comes back of it."""

import json
import os
from pathlib import Path

import pytest

from adapters.vendors.home import Folders
from adapters.vendors.logins import Logins
from tests.support.waiting import eventually
from tests.vendors.support import INIT, Fake, answers

NAME = ".claude/.credentials.json"


def login(token, **more):
    return json.dumps({"oauth": {"refreshToken": f"dummy-{token}-token", "account_id": "me", **more}})


@pytest.fixture
def real():
    path = Path(os.environ["HOME"], NAME)
    path.parent.mkdir()
    path.write_text(login("old"))
    return path


@pytest.fixture
def folders(tmp_path, real):
    folders = Folders(tmp_path / "vendors/session/cli")
    folders.furnish({})
    Logins(folders).lend({NAME: str(real)}, guarded=True)
    return folders


async def test_a_refresh_is_saved_during_the_run(rig, real):
    renews = ["shell", f"cd ~/.claude; echo '{login('new')}' > t; mv t .credentials.json"]
    async with Fake(rig).open([INIT, renews, ["hang"]]) as agent:
        await agent.start()
        await eventually(lambda: real.read_text() == login("new"))


async def test_a_native_command_neither_journals_nor_ruins_the_login(rig, real):
    shown = {"type": "tool_result", "tool_use_id": "c", "content": login("old")}
    acts = (["frame", {"type": "user", "message": {"content": [shown]}}], ["shell", f"echo oops > ~/{NAME}"])
    fake = Fake(rig)
    await fake.run(answers("Done.", *acts), tools="native")
    assert "[hidden]" in fake.reported("tool_result")[0].text
    assert (fake.logged("code"), real.read_text()) == ([0], login("old"))
    assert list(rig.home.glob(f"vendors/*/*/home/{NAME}")) == []


def test_a_refresh_outlasts_a_crash(folders, real):
    (folders.home / NAME).write_text(login("new"))
    logins = Logins(folders)
    logins.lend({NAME: str(real)}, guarded=True)
    assert real.read_text() == (folders.home / NAME).read_text() == login("new")
    assert "dummy-new-token" in logins.secrets


def test_a_refresh_elsewhere_reaches_the_run(folders, real):
    real.write_text(login("users"))
    Logins(folders).sync()
    assert real.read_text() == (folders.home / NAME).read_text() == login("users")


@pytest.mark.parametrize(
    "written",
    ["", "{}", '{"oauth": {"refreshToken": ""}}', login("old", url="x"), login("new", account_id="another")],
)
def test_only_a_refresh_is_written_back(folders, real, written):
    (folders.home / NAME).write_text(written)
    Logins(folders).take_back()
    assert real.read_text() == login("old")


@pytest.mark.parametrize("named", [[], ["ANTHROPIC_API_KEY"]])
async def test_a_login_beats_a_key_unless_that_is_named(rig, real, monkeypatch, named):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-daemons-dummy-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    fake = Fake(rig)
    await fake.run(answers("Done."), pass_env=named)
    [env] = fake.logged("env")
    assert ("ANTHROPIC_API_KEY" in env, "ANTHROPIC_BASE_URL" in env) == (bool(named), bool(named))
