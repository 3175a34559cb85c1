"""Each trigger, in whole turns."""

import pytest

from tests.support.scripts import APIS, MODELS, bash, call, calls, write

LOOK = calls(call("list_files"))
MISS = calls(call("read_file", path="a"))
OTHER_MISS = calls(call("read_file", path="b"))
CUT = {"text": "The answer is", "stop": "length"}


def todo(status="pending"):
    return calls(call("todo", todos=[{"content": "Fix the bug", "status": status}]))


def own(**keys):
    return {"reminders": [{"name": "own", "text": "Mind the gap.", **keys}]}


def fired(events, name):
    """After how many of the session's steps, each time."""
    steps, found = 0, []
    for event in events:
        steps += event.type == "model.replied"
        if event.type == "note.added" and event.source == f"reminder:{name}":
            found.append(steps)
    return found


async def test_a_short_ordinary_turn_meets_no_reminder(rig):
    async with rig.open(*[MISS, todo(), calls(write("b")), todo("completed"), "Done."] * 6) as agent:
        for _ in range(6):
            assert (await agent.run()).status == "completed"
        events = await agent.events()
    assert [event.source for event in events if event.type == "note.added"] == ["reminder:surroundings"]


@pytest.mark.parametrize(
    ("keys", "steps"),
    [
        ({}, [0, 1, 2, 3, 4, 5]),
        ({"point": "pre_session"}, [0, 3]),
        ({"point": "pre_queue_drain"}, [0, 3]),
        ({"point": "post_queue_drain"}, [0, 3]),
        ({"point": "post_tool"}, [1, 2, 4, 5]),
        ({"trigger": "once"}, [0]),
        ({"trigger": "interval", "interval": 2}, [2, 4]),
        ({"trigger": "interval", "interval": 1, "threshold": 2}, [2, 5]),
        ({"trigger": "once_after", "threshold": 1}, [1, 4]),
        ({"trigger": "turns_before_max", "threshold": 9}, [1, 4]),
        ({"trigger": "on_failure"}, [2, 5]),
        ({"trigger": "on_failure", "point": "pre_stream"}, [2, 5]),
        ({"when": "todos_empty"}, [0, 1, 2, 3]),
        ({"when": "todos_open"}, []),
        ({"enabled": False}, []),
    ],
    ids=str,
)
async def test_when_a_reminder_fires_across_two_turns_and_a_restart(rig, keys, steps):
    for first in (LOOK, todo("completed")):
        result = await rig.run(
            first, MISS, "Done.", config=own(**keys), request={"limits": {"max_steps": 10}}
        )
        assert result.status == "completed"
    assert fired(rig.events, "own") == steps
    assert "".join(rig.server.requests[-1].user_texts).count("Mind the gap.") == len(steps)


async def test_a_subagent_without_the_todo_tool_is_not_urged_to_use_it(rig):
    (presets := rig.cwd / ".agentd/agents").mkdir(parents=True)
    (presets / "reader.md").write_text("---\ndescription: Reads\ntools: Read\n---\n")
    task = calls(call("agent", tasks=[{"prompt": "Look.", "preset": "reader"}]))
    await rig.run(task, "Seen.", "Done.", config=own(when="todos_empty"))
    parent, child, _ = ("Mind the gap." in "".join(request.user_texts) for request in rig.server.requests)
    assert (parent, child) == (True, False)


async def test_a_retry_does_not_repeat_a_reminder(rig):
    await rig.run({"error": {"status": 500}}, "Done.", config=own())
    assert fired(rig.events, "own") == [0]


async def test_placeholders_are_filled_once_and_other_braces_are_text(rig):
    config = own(text='{mode} {steps} {steps_left} {todos} {"a": {nothing}}', when="todos_open")
    listed = calls(call("todo", todos=[{"content": "{mode}", "status": "pending"}]))
    last = {"expect": 'readonly 1 8 - {mode} {"a": {nothing}}', "text": "Done."}
    result = await rig.run(
        listed, last, config=config, request={"mode": "readonly", "limits": {"max_steps": 9}}
    )
    assert result.status == "completed"


@pytest.mark.parametrize("point", ["post_stream", "post_session"])
@pytest.mark.parametrize(("max_steps", "steps"), [(99, 5), (3, 3)])
async def test_forced_steps_are_bounded_and_never_spend_the_answer(rig, point, max_steps, steps):
    script = [LOOK, "Done.", {"expect": "complete answer", "text": "Done.", "repeat": 9}]
    result = await rig.run(*script, config=own(point=point), request={"limits": {"max_steps": max_steps}})
    assert (result.status, result.steps) == ("completed", steps)


async def test_no_reminder_hides_a_refusal(rig):
    result = await rig.run({"text": "No.", "stop": "refusal"}, config=own(point="post_stream"))
    assert (result.error.kind, result.steps) == ("refusal", 1)


async def test_a_long_turn_is_nudged_refocused_and_warned(rig):
    script = [LOOK | {"repeat": 22}, todo("completed"), LOOK | {"repeat": 11}, "Done."]
    await rig.run(*script, request={"limits": {"max_steps": 35}})
    names = ("todo_nudge", "refocus", "steps_running_out")
    assert [fired(rig.events, name) for name in names] == [[10, 20], [25], [32]]


@pytest.mark.parametrize(
    ("script", "steps"),
    [
        ([MISS] * 7, [3, 6]),
        ([MISS, LOOK, MISS, calls(write("c")), MISS], [5]),
        ([MISS, MISS, OTHER_MISS, OTHER_MISS], []),
        ([MISS, MISS, OTHER_MISS, MISS, OTHER_MISS, OTHER_MISS], [4, 6]),
        ([MISS, MISS, calls(write("a")), MISS, bash("rm a"), MISS], []),
        ([MISS, calls(*MISS["calls"] * 3), LOOK], [2]),
        (
            [calls(call("bash", command="false", timeout=9)), calls(call("bash", timeout=9, command="false"))]
            * 2,
            [3],
        ),
    ],
)
async def test_the_same_failing_call_is_noticed(rig, script, steps):
    await rig.run(*script, "Done.")
    assert fired(rig.events, "repeated_failure") == steps
    assert ("has now failed" in "".join(rig.server.requests[-1].user_texts)) is bool(steps)


@pytest.mark.parametrize("api", APIS)
async def test_a_cut_answer_is_asked_for_again(rig, api):
    script = [CUT, {"expect": ["cut off", "complete answer"], "text": "42."}]
    result = await rig.run(*script, request={"model": MODELS[api]})
    assert (result.status, result.text) == ("completed", "42.")


@pytest.mark.parametrize(("max_steps", "steps"), [(99, 3), (1, 1)])
async def test_an_answer_that_stays_cut_ends_as_a_limit(rig, max_steps, steps):
    result = await rig.run(CUT | {"repeat": 9}, request={"limits": {"max_steps": max_steps}})
    assert (result.status, result.error.kind, result.steps) == ("limit", "max_output_tokens", steps)


async def test_open_todos_send_the_agent_on(rig):
    result = await rig.run(
        todo(), "Next I will fix it.", todo("completed") | {"expect": "- Fix the bug"}, "Fixed."
    )
    assert (result.status, result.text) == ("completed", "Fixed.")


@pytest.mark.parametrize(
    ("script", "steps"), [([todo(), "No.", "No.", "No."], [2, 3]), ([todo(), "No."] * 4, [2, 4, 6])]
)
async def test_open_todos_are_given_up_on_and_leave_the_next_turn_alone(rig, script, steps):
    async with rig.open(*script, LOOK, "Unrelated.") as agent:
        assert [(await agent.run()).text for _ in range(2)] == ["No.", "Unrelated."]
        assert fired(await agent.events(), "stalled_todos") == steps


@pytest.mark.parametrize(
    ("mode", "step", "policy"),
    [
        ("readonly", LOOK, {}),
        ("plan", LOOK, {}),
        ("standard", calls(write("a")), {"approver": "block"}),
        ("auto", calls(write("a")), {"deny": ["write_file"]}),
    ],
)
async def test_open_todos_are_no_stall_when_the_agent_cannot_act(rig, mode, step, policy):
    result = await rig.run(step, todo(), "That is all.", config={"policy": policy}, request={"mode": mode})
    assert (result.text, fired(rig.events, "stalled_todos")) == ("That is all.", [])
