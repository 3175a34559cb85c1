from types import SimpleNamespace

import pytest

from tests.support.embedded import FunctionHook
from tests.support.scripts import APIS, MODELS, calls, write


def answering(point, **outcome):
    async def answer(moment):
        return outcome

    return FunctionHook(point, answer)


async def test_hooks_fire_at_the_eight_points_after_the_reminders(rig):
    seen = []

    async def hook(moment):
        seen.append(moment.point)

    async def due(moment, history, last_said):
        seen.append("reminder")

    reminder = SimpleNamespace(name="test", due=due)
    await rig.run(calls(write("a")), "Done.", hooks=[FunctionHook("*", hook)], reminders=[reminder])
    assert " ".join(seen).replace("reminder ", "+").split() == [
        *("+pre_session", "+pre_queue_drain", "+post_queue_drain"),
        *("+pre_stream", "+post_stream", "pre_tool", "+post_tool"),
        *("+pre_stream", "+post_stream", "+post_session"),
    ]


async def test_a_hook_vetoes_a_call(rig):
    result = await rig.run(
        calls(write("a")), {"expect": "Frozen.", "text": "OK."}, hooks=[answering("pre_tool", veto="Frozen.")]
    )
    assert (result.status, result.denials[0].by, list(rig.cwd.iterdir())) == ("completed", "hook:test", [])


async def test_a_guarding_hook_that_breaks_lets_nothing_run(rig):
    async def broken(moment):
        raise RuntimeError("no")

    result = await rig.run(calls(write("a")), hooks=[FunctionHook("pre_tool", broken)])
    assert (result.status, result.error.kind, list(rig.cwd.iterdir())) == ("failed", "internal", [])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("point", ["pre_tool", "post_tool"])
async def test_a_hooks_context_never_comes_between_a_call_and_its_result(rig, api, point):
    script = [calls(write("a"), write("b")), {"expect": "Lint is red.", "text": "OK."}]
    result = await rig.run(
        *script, hooks=[answering(point, context="Lint is red.")], request={"model": MODELS[api]}
    )
    assert result.status == "completed"


async def test_a_completion_hook_sends_the_agent_back_a_bounded_number_of_times(rig):
    script = ["Done.", {"expect": "Tests fail.", "text": "Done.", "repeat": 9}]
    hooks = [answering("post_session", veto="Tests fail.")]
    result = await rig.run(*script, hooks=hooks, config={"limits": {"max_reworks": 2}})
    assert (result.status, result.error.kind, result.steps) == ("failed", "answer_refused", 3)


async def test_a_note_that_forces_more_steps_does_not_escape_the_step_limit(rig):
    hooks = [answering("post_stream", context="Go on.")]
    result = await rig.run({"text": "Done.", "repeat": 9}, hooks=hooks, request={"limits": {"max_steps": 3}})
    assert (result.status, result.steps) == ("limit", 3)


async def test_a_reminder_forces_no_step_that_the_budget_forbids(rig):
    config = {"reminders": [{"name": "check", "point": "post_stream", "text": "Check it."}]}
    result = await rig.run("Done.", config=config, request={"limits": {"max_tokens": 1}})
    assert (result.status, result.steps) == ("completed", 1)
