"""An approval opens what its approver saw, and nothing else."""

import pytest

from ports.tools import Action, Manifest, ToolError
from tests.policy.deciding import OFF, Project
from tests.sandbox.support import working_sandbox
from tests.support.scripts import bash, call, calls

CONFIG = {
    "sandbox": {"kind": "bubblewrap"},
    "policy": {"allow": ["bash(ln *)"], "ask": ["read_file(*.key)", "edit_file(*.key)"]},
}
PARKED = {"mode": "standard", "approver": "park"}
LINK = "ln -sf prod.key notes.txt"


@pytest.fixture
async def rig(rig):
    await working_sandbox("bubblewrap")
    (rig.cwd / "prod.key").write_text("hunter2")
    (rig.cwd / "notes.txt").write_text("buy milk")
    return rig


async def approve(agent, **options):
    approvals = await agent.decide_all("allow", **options)
    return await agent.service.wait(approvals[0].turn_id)


@pytest.mark.parametrize("line", ["sync; cat notes.txt", "echo changed > notes.txt"])
async def test_a_link_made_earlier_in_the_batch_gains_nothing_from_an_approval(rig, line):
    (rig.cwd / "link.sh").write_text(LINK)
    batch = calls(call("bash", command="sh link.sh"), call("bash", command=line))
    async with rig.open(
        batch, {"expect": "changed after it was checked", "text": "OK."}, config=CONFIG
    ) as agent:
        await agent.run(**PARKED)
        assert (await approve(agent)).status == "completed"
    assert b"hunter2" not in rig.server.requests[-1].raw
    assert (rig.cwd / "prod.key").read_text() == "hunter2"


async def test_an_approval_for_the_session_does_not_follow_a_link(rig):
    line = bash("sync; cat notes.txt")
    replies = (line, line, {"expect": "buy milk", "text": "OK."}, line, {"expect": "hunter2", "text": "OK."})
    async with rig.open(*replies, config=CONFIG) as agent:
        await agent.run(**PARKED)
        assert (await approve(agent, scope="session")).status == "completed"
        (rig.cwd / "notes.txt").unlink()
        (rig.cwd / "notes.txt").symlink_to("prod.key")
        await agent.run(**PARKED)
        [asked] = await agent.service.approvals()
        assert "reading prod.key" in asked.reason
        assert (await approve(agent)).status == "completed"


async def test_cd_goes_where_it_was_checked_whatever_is_granted(rig):
    (rig.cwd / "other/src").mkdir(parents=True)
    (rig.cwd / "src").mkdir()
    await rig.run(bash("cd src && touch here"), "OK.", request={"env": {"CDPATH": str(rig.cwd / "other")}})
    assert (rig.cwd / "src/here").exists()


async def test_a_link_moved_after_the_last_check_opens_nothing(tmp_path):
    project, action = Project(tmp_path), Action("bash", command="cat link; echo > link")
    project.write("a.key", "b.key")
    (project.root / "link").symlink_to("a.key")
    masking, bare = [
        await project.rules(ask=CONFIG["policy"]["ask"], **more) for more in ({}, {"sandbox": OFF})
    ]
    opens = (await masking.decide(action, Manifest())).opens
    in_auto = await project.rules("auto", ask=CONFIG["policy"]["ask"])
    assert (await in_auto.decide(action, Manifest())).opens == opens
    assert str(project.root / "a.key") not in (await masking.confine(action, opens)).hidden
    await bare.confine(action, opens)
    (project.root / "link").unlink()
    (project.root / "link").symlink_to("b.key")
    assert {str(project.root / name) for name in ("a.key", "b.key")} <= {
        *(await masking.confine(action, opens)).hidden
    }
    with pytest.raises(ToolError, match="changed after it was checked"):
        await bare.confine(action, opens)
