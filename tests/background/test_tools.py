"""Starting, reading, listing, waiting and stopping, in whole turns."""

import re

import pytest

from adapters.background import register, supervisor
from tests.background.support import HELD, notes, read, results, start, starts
from tests.sandbox.support import processes_with, unique_sleep
from tests.support.scripts import bash, call, calls
from tests.support.waiting import PATIENCE, eventually

NO_WAIT = {"background": {"wait_at_end": 0}}
LIST = calls(call("read_job"))


async def test_each_read_gives_what_is_new_and_the_outcome_is_told_once(rig):
    result = await rig.run(
        starts(f"echo one; {HELD}; echo two; exit 3"),
        read(until="one"),
        read(wait=0.01, until="one"),
        LIST,
        calls(call("bash", command="touch go"), call("read_job", job="job_1", wait=PATIENCE)),
        "Done.",
    )
    assert [re.sub(r"\d+ s\b", "N s", text) for text in results(rig.server)] == [
        "Started job_1. You will be told when it ends.",
        "one\n[job_1 has been running for N s.]",
        "[job_1 has been running for N s. The text has not appeared in its new output. No new output.]",
        f'job_1 ("echo one; {HELD}; echo two; exit 3") has been running for N s',
        "[Exit code 0, no output]",
        "two\n[job_1 ended with exit code 3.]",
    ]
    assert rig.stored("tool.finished")[-1].result.is_error
    assert (result.status, rig.stored("notice.posted")) == ("completed", [])


async def test_a_command_that_fails_at_once_says_so_directly(rig, monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_LOOK_SECONDS", PATIENCE)
    await rig.run(starts("no-such-program"), "Done.")
    assert results(rig.server)[0].endswith("command not found\n[job_1 ended with exit code 127.]")
    assert rig.stored("notice.posted") == []


async def test_a_stop_waits_its_turn_in_the_batch_and_leaves_no_process(rig):
    sleep = unique_sleep()
    batch = calls(call("read_job", job="job_1", until="up"), call("stop_job", job="job_1"))
    async with rig.open(starts(f"{sleep} & sleep 0.3; echo up; wait"), batch, "Done.") as agent:
        await agent.run()
        assert processes_with(sleep) == []
    assert results(rig.server)[1].startswith("up\n[job_1 has been running")
    assert results(rig.server)[2] == "[job_1 was stopped. No new output.]"
    assert notes(rig.server) == []


@pytest.mark.parametrize(("timeout", "max_seconds"), [(0.05, 100), (None, 0.05), (100, 0.05)])
async def test_a_job_has_a_bounded_life(rig, timeout, max_seconds):
    config = {"background": {"max_seconds": max_seconds}}
    await rig.run(starts("sleep 300", timeout=timeout), read(wait=PATIENCE), "Done.", config=config)
    assert "timed out after 0.05 seconds and was killed" in results(rig.server)[1]


async def test_starting_passes_the_gate(rig):
    result = await rig.run(starts("touch made"), LIST, "Done.", request={"mode": "standard"})
    assert (result.status, results(rig.server)[1]) == ("blocked", "There are no jobs.")


@pytest.mark.parametrize("mode", ["standard", "readonly", "plan", "auto-with-judge"])
async def test_the_job_tools_run_unasked(rig, mode):
    await rig.run(read(), calls(call("stop_job", job="job_1")), "Done.", request={"mode": mode})
    assert [event.verdict.outcome for event in rig.stored("tool.decided")][:2] == ["allowed", "allowed"]


async def test_caps_refuse_clearly_and_a_session_sees_only_its_own(rig):
    config = {"background": {"max_per_session": 2, "max_total": 3, "wait_at_end": 0}}
    three = calls(*[start("sleep 300")] * 3)
    async with rig.open(three, "Done.", config=config) as agent:
        await agent.run()
        assert "max_per_session). Stop or wait for one of job_1, job_2." in results(rig.server)[2]
        rig.server.add(three, read(), calls(call("stop_job", job="job_1")), LIST, "Done.")
        await agent.run(session_id="other")
        started, refused, _, unread, unstopped, listed = results(rig.server)
        assert "Started job_4" in started
        assert "background.max_total" in refused
        assert "There is no job 'job_1'" in unread
        assert unstopped == unread
        assert re.findall(r"job_\d", listed) == ["job_4"]
        rig.server.add(calls(call("stop_job", job="job_1"), start("sleep 300")), "Done.")
        await agent.run()
        assert "Started" in results(rig.server)[-1]


async def test_a_flood_is_bounded_and_leaves_the_turn_running(rig):
    await rig.run(
        starts("yes"),
        starts("head -c 20000000 /dev/zero | tr '\\0' x; echo ready; sleep 300"),
        read("job_2", until="ready", wait=PATIENCE),
        bash("echo alive"),
        "Done.",
        config=NO_WAIT,
    )
    *_, flood, alive = results(rig.server)
    assert flood.startswith("[19980006 bytes dropped.")
    assert (len(flood) < 21_000, alive) == (True, "alive")


@pytest.mark.parametrize(("bound", "value"), [("KEPT_JOBS", 1), ("KEPT_BYTES", 5), ("KEPT_SECONDS", 0)])
async def test_finished_jobs_are_kept_within_bounds_over_all_sessions(rig, monkeypatch, bound, value):
    monkeypatch.setattr(register, bound, value)
    monkeypatch.setattr(supervisor, "FIRST_LOOK_SECONDS", PATIENCE)
    async with rig.open(starts("echo abc"), "Done.", starts("echo def"), "Done.") as agent:
        await agent.run()
        await agent.run(session_id="other")

        async def is_forgotten():
            rig.server.add(LIST, "Done.")
            await agent.run()
            return results(rig.server)[-1] == "There are no jobs."

        await eventually(is_forgotten)
    assert notes(rig.server) == []
