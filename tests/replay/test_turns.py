"""Whatever happened to a turn, an unchanged world replays it without a divergence."""

import re

from agentd.service.forks import fork
from ports.judge import Judgement
from tests.support.embedded import FunctionHook
from tests.support.scripts import MODELS, bash, call, calls, edit, write
from tests.support.waiting import eventually

ASKED = {"mode": "standard", "approver": "park"}


async def test_several_turns_run_again_in_another_directory(rig, tape):
    (rig.cwd / "a.txt").write_text("one\n")
    tape.keep_files()
    first = calls(call("read_file", path=f"{rig.cwd}/a.txt"), edit("a.txt", "one", "two"))
    varying = bash(f"pwd; echo took 0.$RANDOM s; mktemp -u; cat {rig.cwd}/a.txt; exit 3")
    async with rig.open(first, "Edited.", varying, calls(call("read_file")), "Done.") as agent:
        await agent.run()
        await agent.run()
    (rig.cwd / "a.txt").write_text("the original, changed since")

    found = await tape.replay()

    assert (found.divergence, found.turns, found.steps, found.calls) == (None, 2, 5, 4)
    assert (tape.cwd / "a.txt").read_text() == "two\n"
    assert (rig.cwd / "a.txt").read_text() == "the original, changed since"


async def test_retries_fallbacks_steers_and_compaction(rig, tape):
    config = {"fallback_models": [MODELS["anthropic"]]}
    replies = [{"error": {"status": 503}}, {"fault": "quota"}, {"text": "First.", "hold": True}]
    replies += [calls(write("steered")), "Second.", "A summary.", calls(write("later")), "Third."]
    async with rig.open(*replies, config=config) as agent:
        turn = await agent.start()
        await rig.requests(3)
        await agent.service.steer("s", "And write a file.")
        rig.server.release()
        assert (await agent.service.wait(turn)).steps == 3
        assert (await agent.run("", task="compact")).text == "A summary."
        await agent.run()

    found = await tape.replay()

    assert (found.divergence, found.steps) == (None, 5)
    assert {path.name for path in tape.cwd.iterdir()} == {"steered", "later"}


async def test_approvals_answers_and_plans_come_from_the_recording(rig, tape):
    question = calls(call("ask_user", question="Which?"))
    replies = [
        "The plan.",
        question,
        calls(write("a"), write("b")),
        calls(write("a", "y")),
        calls(write("c")),
    ]
    async with rig.open(*replies) as agent:
        turn = await agent.start(mode="plan", approver="park")
        for decision, message, options in [
            ("allow", "", {"mode": "standard"}),
            ("allow", "The blue one", {}),
            ("allow", "", {"scope": "session"}),
            ("deny", "No", {}),
        ]:
            await eventually(agent.service.approvals)
            await agent.decide_all(decision, message, **options)
        await eventually(lambda: _has_ended(agent, turn))
        assert (await agent.service.wait(turn)).status == "stopped"

    found = await tape.replay()

    assert (found.divergence, found.steps) == (None, 5)
    assert {path.name: path.read_text() for path in tape.cwd.iterdir()} == {"a": "y", "b": "x"}


async def _has_ended(agent, turn):
    return (await agent.service.turn(turn)).has_ended


async def test_the_judge_is_not_asked_again(rig, tape):
    class Judge:
        async def review(self, case, model):
            return Judgement("approved" if case.arguments["path"] == "yes" else "rejected", "Because.")

    await rig.run(
        calls(write("yes"), write("no")), "Done.", request={"mode": "auto-with-judge"}, judge=Judge()
    )

    assert (await tape.replay()).divergence is None
    assert [path.name for path in tape.cwd.iterdir()] == ["yes"]


async def test_a_mode_change_takes_hold_where_it_did(rig, tape):
    async with rig.open(calls(write("a")), calls(write("b"), text="Hm.", hold=True), "Done.") as agent:
        turn = await agent.start()
        await rig.requests(2)
        await agent.service.change_mode("s", "readonly", "ana")
        await agent.until_stored("mode.changed")
        rig.server.release()
        assert len((await agent.service.wait(turn)).denials) == 1

    assert (await tape.replay()).divergence is None
    assert [path.name for path in tape.cwd.iterdir()] == ["a"]


async def test_turns_that_were_cut_short_stop_where_the_recording_does(rig, tape):
    replies = [
        calls(write("limit")),
        calls(write("tokens")),
        calls(write("failed")),
        {"error": {"status": 401}},
    ]
    replies += [calls(call("bash", command="touch begun; sleep 60"), write("never")), calls(write("blocked"))]
    replies += ["Blocked.", calls(write("parked"))]
    async with rig.open(*replies) as agent:
        ended = [await agent.run(limits={name: 1}) for name in ("max_steps", "max_tokens")]
        ended.append(await agent.run())
        turn = await agent.start()
        await eventually((rig.cwd / "begun").exists)
        await agent.service.cancel(turn)
        ended += [await agent.service.wait(turn), await agent.run(mode="standard"), await agent.run(**ASKED)]
    assert [one.status for one in ended] == ["limit", "limit", "failed", "cancelled", "blocked", "parked"]

    found = await tape.replay()

    assert (found.divergence, found.turns) == (None, 6)
    assert {path.name for path in tape.cwd.iterdir()} == {"limit", "tokens", "failed"}
    assert ["never finished" in note for note in found.notes] == [True]


async def test_a_call_that_a_restart_interrupted_is_not_run_and_its_turn_goes_on(rig, tape):
    async with rig.open(bash("touch begun; sleep 60"), calls(write("after")), "Done.") as agent:
        turn = await agent.start()
        await eventually((rig.cwd / "begun").exists)
    async with rig.open() as agent:
        assert (await agent.service.wait(turn)).status == "completed"

    assert (await tape.replay()).divergence is None
    assert [path.name for path in tape.cwd.iterdir()] == ["after"]


async def test_later_calls_get_the_new_ids_of_entries_and_jobs(rig, tape):
    long = call("bash", command="for n in $(seq 5000); do echo $n $PWD; done")
    waiting = call("bash", command="until [ -e go ]; do sleep 0.02; done; echo hi", background=True)

    async def use_the_ids(moment):
        if moment.steps == 1 and moment.call.arguments.get("background"):
            results = str(await agent.service.history("s"))
            entry, job = (re.search(form, results)[1] for form in (r'id="(\w{4})"', r"(job_\w{10})"))
            reading = call("get_scratchpad", id=entry, skip_lines=2500, num_lines=1)
            rig.server.add(calls(reading, write("go"), call("read_job", job=job, wait=20)), "Done.")

    async with rig.open(calls(long, waiting), hooks=[FunctionHook("post_tool", use_the_ids)]) as agent:
        await agent.run()
        results = [event.result for event in await agent.events() if event.type == "tool.finished"]
    assert [result.is_error for result in results] == [False] * 5

    assert (await tape.replay()).divergence is None


async def test_a_subagent_runs_in_its_place_if_the_export_has_it(rig, tape):
    delegate = calls(call("agent", tasks=[{"prompt": "Write it.", "write": True}]))
    await rig.run(delegate, calls(write("by-child")), "Written.", bash("cat by-child"), "Done.")

    without = await tape.replay()
    assert (without.divergence.kind, without.divergence.where.step) == ("result", 2)
    assert "its report stands in" in without.notes[0]

    found = await tape.replay(export=tape.export(subagents=True))
    assert (found.divergence, found.turns, found.notes) == (None, 2, [])


async def test_a_fork_replays_only_what_came_after_its_branch(rig, tape):
    async with rig.open(calls(write("before")), calls(write("after")), "Done.") as agent:
        await agent.run(limits={"max_steps": 1})
        await fork(agent.service, "s", new_session="f")
        await agent.run("", session_id="f", task="generate")

    assert (await tape.replay(export=tape.export("f"))).divergence is None
    assert [path.name for path in tape.cwd.iterdir()] == ["after"]
