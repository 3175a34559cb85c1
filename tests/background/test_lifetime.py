"""What ends a job, and what the model hears of it."""

import signal

import pytest

from adapters.journal.sqlite.opening import open_journal
from adapters.media.converter import ChildMedia
from adapters.sandbox.choose import choose_sandbox
from agentd.container.background import open_background
from ports.background import BackgroundSettings
from ports.sandbox import Workspace
from ports.tools import ToolContext
from tests.background.support import notes, read, results, starts
from tests.sandbox.support import processes_with, unique_sleep, working_sandbox
from tests.support.scripts import bash, call, calls
from tests.support.waiting import PATIENCE, eventually, until

NO_WAIT = {"background": {"wait_at_end": 0}}
KINDS = ("bubblewrap", "landlock", "off")


def with_child(sleep):
    return starts(f"{sleep} & echo up > up; wait")


UNTIL_UP = bash("until [ -e up ]; do sleep 0.01; done; rm up")


@pytest.mark.parametrize("kind", KINDS)
async def test_a_cancel_kills_the_jobs_of_that_turn_alone(rig, kind):
    await working_sandbox(kind)
    earlier, sleep = unique_sleep(), unique_sleep()
    replies = with_child(earlier), UNTIL_UP, "Up.", with_child(sleep), UNTIL_UP, read("job_2", wait=PATIENCE)
    stop = calls(call("stop_job", job="job_1"))
    async with rig.open(*replies, stop, "Seen.", config=NO_WAIT | {"sandbox": {"kind": kind}}) as agent:
        await agent.run()
        turn = await agent.start()
        await rig.requests(6)
        await agent.service.cancel(turn)
        await agent.service.wait(turn)
        await eventually(lambda: not processes_with(sleep))
        assert processes_with(earlier)
        await agent.run()
        assert processes_with(earlier) == []
    [note] = notes(rig.server)
    assert note.startswith("Background job_2 ")
    assert "its turn was cancelled" in note


@pytest.mark.parametrize("by", ["session", "turn"])
async def test_a_reading_mode_kills_jobs(rig, by):
    sleep = unique_sleep()
    async with rig.open(with_child(sleep), UNTIL_UP, "Up.", "Seen.", config=NO_WAIT) as agent:
        await agent.run()
        await agent.service.change_mode("s", "standard", "ana")
        assert processes_with(sleep)
        if by == "session":
            await agent.service.change_mode("s", "plan", "ana")
            await eventually(lambda: not processes_with(sleep))
        assert (await agent.run(mode="readonly")).steps == 1
        assert processes_with(sleep) == []
    [note] = notes(rig.server)
    assert "was killed because the mode changed" in note


async def test_only_jobs_whose_end_the_model_never_heard_are_reported_lost(rig):
    stop = calls(call("stop_job", job="job_1"))
    await rig.run(starts("sleep 301"), starts("sleep 302"), stop, starts("sleep 303"), "Up.", config=NO_WAIT)
    await rig.run(read("job_2"), "Seen.")
    await rig.run("Hello.")
    [note] = notes(rig.server)
    assert note.split("\n")[:-1] == [
        'Background job_2 ("sleep 302") is gone, and its outcome is unknown.',
        'Background job_3 ("sleep 303") is gone, and its outcome is unknown.',
    ]
    assert "There is no job 'job_2'" in results(rig.server)[-1]


@pytest.mark.parametrize(
    ("kind", "ending"), [*((kind, signal.SIGKILL) for kind in KINDS), ("bubblewrap", signal.SIGTERM)]
)
async def test_jobs_die_with_the_daemon_and_are_not_restarted(site, kind, ending):
    await working_sandbox(kind)
    site.configure(sandbox={"kind": kind}, **NO_WAIT)
    sleep, daemon = unique_sleep(), site.serve()
    site.server.add(with_child(sleep), UNTIL_UP, "Up.", "Seen.")
    site.client.wait(site.client.start("Go.", site.cwd, session_id="s", mode="auto")["turn_id"])
    assert processes_with(sleep)
    daemon.send_signal(ending)
    daemon.wait(PATIENCE)
    until(lambda: not processes_with(sleep))
    assert site.agentd("run", "--standalone", "--session", "s", "Well?").stdout == "Seen.\n"
    [note] = notes(site.server)
    assert "is gone, and its outcome is unknown" in note
    assert not (site.cwd / "up").exists()


def test_a_standalone_run_takes_its_own_jobs_with_it_and_leaves_the_daemons(site):
    site.configure(**NO_WAIT)
    site.serve()
    daemons, own = unique_sleep(), unique_sleep()
    site.server.add(with_child(daemons), UNTIL_UP, "Up.", with_child(own), UNTIL_UP, "Up.", "Seen.")
    run = ("run", "--session", "s", "--mode", "auto")
    site.agentd(*run, "Go.")
    assert site.agentd(*run, "--standalone", "Go.").returncode == 0
    assert (bool(processes_with(daemons)), processes_with(own), notes(site.server)) == (True, [], [])
    site.agentd(*run, "Well?")
    [note] = notes(site.server)
    assert (own in note, daemons in note) == (True, False)
    first, second = (text for text in results(site.server) if text.startswith("Started"))
    assert first != second


async def test_forgetting_a_session_ends_its_jobs(tmp_path):
    sleep, workspace = unique_sleep(), Workspace(str(tmp_path))
    context = ToolContext(workspace, {}, choose_sandbox("off"), bool, print, session_id="s", turn_id="t")
    async with (
        open_journal(tmp_path / "state", as_daemon=False, capacity=1) as journal,
        open_background(journal, ChildMedia(), BackgroundSettings) as background,
    ):

        async def use(name, **arguments):
            [tool] = (tool for tool in background.tools if tool.spec.name == name)
            return (await tool.run(arguments, await tool.plan(arguments, workspace), context)).text

        await use("bash", command=sleep, background=True)
        await eventually(lambda: processes_with(sleep))
        await background.forget("s")
        assert (processes_with(sleep), await use("read_job")) == ([], "There are no jobs.")
