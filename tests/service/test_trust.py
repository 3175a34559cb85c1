"""A repository's own settings."""

import os

import pytest

from agentd.api import UsageError
from agentd.service.narrowing import narrower_profile
from ports.sandbox import Profile
from tests.support.scripts import bash, call, calls, write

STANDARD = {"mode": "standard", "approver": "block"}
LOOSE = """
policy.allow = ["write_file(a)"]
hooks = [{name = "mark", point = "pre_session", command = "touch hooked"}]
"""


@pytest.fixture
def settings(rig):
    (rig.cwd / ".agentd").mkdir()
    return rig.cwd / ".agentd" / "config.toml"


async def attempt(rig, agent):
    """Whether the repository's allow rule and its hook were in force."""
    rig.server.add(calls(write("a")), "Done.")
    await agent.run(**STANDARD)
    found = [(rig.cwd / name).exists() for name in ("a", "hooked")]
    for name in ("a", "hooked"):
        (rig.cwd / name).unlink(missing_ok=True)
    return found


async def test_it_tightens_without_trust_also_from_a_subdirectory(rig, settings):
    settings.write_text('policy.deny = ["read_file(/sub/secret)"]')
    for name in (".git/HEAD", "sub/secret"):
        (rig.cwd / name).parent.mkdir()
        (rig.cwd / name).write_text("hunter2")
    request = {"cwd": str(rig.cwd / "sub")}
    result = await rig.run(calls(call("read_file", path="secret")), "OK.", request=request)
    assert (result.denials[0].outcome, "hunter2" in repr(rig.events)) == ("denied", False)


async def test_it_loosens_only_while_it_is_trusted(rig, settings):
    settings.write_text(LOOSE)
    async with rig.open() as agent:
        assert await attempt(rig, agent) == [False, False]
        [notice] = (await agent.until_stored("turn.accepted")).settings.bounds.notices
        assert "allow rules, hooks" in notice
        await agent.service.layers.trust(str(rig.cwd))
    async with rig.open() as agent:
        assert await attempt(rig, agent) == [True, True]
        assert await agent.service.layers.revoke(str(rig.cwd))
        assert await attempt(rig, agent) == [False, False]


@pytest.mark.parametrize("change", ["config", "script", "new file", "symlink"])
async def test_any_change_in_its_folder_ends_the_trust(rig, settings, change):
    settings.write_text(LOOSE)
    (script := settings.with_name("check.sh")).write_text("true")
    async with rig.open() as agent:
        await agent.service.layers.trust(str(rig.cwd))
        if change == "symlink":
            script.rename(rig.cwd / "check.sh")
            script.symlink_to(rig.cwd / "check.sh")
        else:
            with (
                {"config": settings, "script": script}.get(change, settings.with_name("new")).open(
                    "a"
                ) as file
            ):
                file.write("\n")
        assert await attempt(rig, agent) == [False, False]
        assert "has changed" in (await agent.until_stored("turn.accepted")).settings.bounds.notices[0]


async def test_a_trusted_repository_cannot_beat_the_operators_deny(rig, settings):
    settings.write_text(LOOSE)
    async with rig.open(config={"policy": {"deny": ["write_file(a)"]}}) as agent:
        await agent.service.layers.trust(str(rig.cwd))
        assert await attempt(rig, agent) == [False, True]


async def test_it_narrows_the_sandbox_without_trust_and_widens_it_with(rig, settings):
    settings.write_text(
        '[sandbox]\nnetwork = ["a.example"]\ngit_writes = true\nenv = ["TEST_KEY"]\nmax_processes = 9'
    )
    async with rig.open(config={"sandbox": {"network": True}}) as agent:
        layers, cwd = agent.service.layers, str(rig.cwd)
        assert (await layers.bounds_for(cwd)).profile == Profile(network=("a.example",), max_processes=9)
        await layers.trust(cwd)
        profile = (await layers.bounds_for(cwd)).profile
        assert (profile.git_writes, profile.env) == (True, ("TEST_KEY",))


@pytest.mark.parametrize(
    ("one", "other", "narrower"),
    [
        (True, True, True),
        (True, False, False),
        (True, ("a",), ("a",)),
        (False, ("a",), False),
        (("a",), ("b",), False),
        (("a", "b"), ("b",), ("b",)),
    ],
)
def test_the_narrower_network(one, other, narrower):
    profiles = Profile(network=one), Profile(network=other)
    assert narrower_profile(*profiles).network == narrower_profile(*profiles[::-1]).network == narrower


async def test_a_parked_turn_neither_runs_a_changed_hook_nor_goes_on_without_it(rig, settings):
    settings.write_text(LOOSE)
    async with rig.open(bash("touch b")) as agent:
        await agent.service.layers.trust(str(rig.cwd))
        parked = await agent.run(mode="standard", approver="park")
        settings.write_text(LOOSE + "\n")
        await agent.decide_all("allow")
        result = await agent.service.wait(parked.turn_id)
    assert (result.status, result.error.kind, (rig.cwd / "b").exists()) == ("failed", "setup", False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[policy]\ndenny = []", "did you mean 'deny'"),
        ("model = 'x/y'", "unknown key 'model'"),
        ("sandbox.kind = 'off'", "unknown key 'sandbox.kind'"),
        ("policy.deny = ['bsh(rm *)']", "did you mean 'bash'"),
        ("policy.deny = [{rule = 'bash(git push)', match = ['git push -f']}]", "git push -f"),
        ("policy.deny = [", "not valid TOML"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("#" * 70_000, "over 64 KiB"),
    ],
    ids=lambda value: value[:20],
)
async def test_broken_settings_refuse_the_turn_and_the_trust(rig, settings, text, message):
    settings.write_text(text)
    async with rig.open() as agent:
        for refused in (agent.start(), agent.service.layers.trust(str(rig.cwd))):
            with pytest.raises(UsageError, match=message) as raised:
                await refused
            assert str(settings) in str(raised.value)


async def test_settings_that_cannot_be_looked_for_do_not_count_as_absent(rig):
    (folder := rig.cwd / ".agentd").symlink_to(folder)  # unlike a mode of 000, a loop stops root too
    with pytest.raises(UsageError, match="cannot look into"):
        await rig.run(request=STANDARD)


@pytest.mark.parametrize("make", [lambda path: path.symlink_to("/etc/passwd"), os.mkfifo])
async def test_settings_that_are_no_regular_file_are_not_read(rig, settings, make):
    make(settings)
    with pytest.raises(UsageError, match="regular file"):
        await rig.run()
