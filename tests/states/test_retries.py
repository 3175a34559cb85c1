import time

import pytest

from tests.support.scripts import APIS, MODELS, call, calls, write


class FakeClock:
    def __init__(self):
        self.slept = []

    def now(self):
        return time.time() + sum(self.slept)

    async def sleep(self, seconds):
        self.slept.append(seconds)


def http(status, **more):
    return {"error": {"status": status, **more}}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "fault",
    [http(500), http(429), http(529), {"fault": "empty"}]
    + [{"text": "Hel", "fault": fault} for fault in ("overloaded", "drop", "no_end")],
    ids=str,
)
async def test_a_passing_fault_is_retried_and_leaves_nothing_in_the_history(rig, api, fault):
    result = await rig.run(fault, "Hello.", request={"model": MODELS[api]})
    assert (result.status, result.text, result.steps) == ("completed", "Hello.", 1)
    first, second = rig.server.requests
    assert first.raw == second.raw


@pytest.mark.parametrize("api", APIS)
async def test_a_silent_stream_times_out_and_is_retried(rig, api):
    config = {"providers": {MODELS[api].partition("/")[0]: {"idle_timeout": 0.5}}}
    script = [{"text": "Hel", "fault": "stall"}, {"text": "Hello.", "repeat": 5}]
    assert (await rig.run(*script, config=config, request={"model": MODELS[api]})).text == "Hello."
    assert rig.stored("model.failed")[0].kind == "timeout"


@pytest.mark.parametrize("api", APIS)
async def test_only_one_layer_retries_and_attempts_are_capped(rig, api):
    clock, config = FakeClock(), {"retry": {"max_attempts": 4, "initial_delay": 1}}
    result = await rig.run(
        http(503) | {"repeat": 20}, config=config, request={"model": MODELS[api]}, clock=clock
    )
    assert (result.status, result.error.kind, len(rig.server.requests)) == ("failed", "unavailable", 4)
    assert clock.slept == pytest.approx([1, 2, 4], rel=0.26)
    assert [event.wait for event in rig.stored("model.failed")] == [*clock.slept, 0]


@pytest.mark.parametrize("api", APIS)
async def test_the_providers_own_delay_is_kept_until_the_total_wait_is_spent(rig, api):
    clock = FakeClock()
    result = await rig.run(
        http(429, retry_after=50) | {"repeat": 9}, request={"model": MODELS[api]}, clock=clock
    )
    assert (result.status, clock.slept) == ("failed", [50, 50])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "fault",
    [http(401), http(400), http(429, retry_after=86400), {"fault": "quota"}, {"fault": "overflow"}],
    ids=str,
)
async def test_a_lasting_fault_fails_at_once(rig, api, fault):
    result = await rig.run(fault, "Unused.", request={"model": MODELS[api]})
    assert (result.status, result.text, len(rig.server.requests)) == ("failed", "", 1)


async def test_each_step_has_its_own_attempts(rig):
    script = [http(500), calls(call("list_files")), http(500), "Done."]
    assert (await rig.run(*script, config={"retry": {"max_attempts": 2}})).status == "completed"


async def test_a_model_that_keeps_generating_nothing_usable_fails_visibly(rig):
    result = await rig.run({"fault": "malformed_call", "repeat": 9}, request={"model": MODELS["gemini"]})
    assert (result.status, result.steps, len(rig.server.requests)) == ("failed", 0, 3)


async def test_a_call_that_the_provider_rejects_is_asked_for_again_with_feedback(rig):
    result = await rig.run({"fault": "malformed_call"}, {"expect": "refused as invalid", "text": "Better."})
    assert result.text == "Better."


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
async def test_arguments_cut_at_the_token_limit_are_never_run(rig, api):
    cut = calls({"name": "write_file", "arguments": '{"path": "a", "content": "abc'}, stop="length")
    result = await rig.run(cut, {"expect": "Not run", "text": "Sorry."}, request={"model": MODELS[api]})
    assert (result.status, list(rig.cwd.iterdir())) == ("completed", [])


@pytest.mark.parametrize("api", ["openai-responses", "anthropic", "gemini"])
async def test_refused_signatures_are_dropped_and_the_call_is_tried_once_more(rig, api):
    script = [calls(write("a"), reasoning="Hm."), {"fault": "stale_signature", "repeat": 9}]
    result = await rig.run(*script, request={"model": MODELS[api]})
    _, signed, stripped = rig.server.requests
    assert (result.status, result.error.kind) == ("failed", "stale_signature")
    assert signed.raw != stripped.raw
    assert [event.reason for event in rig.stored("context.changed")] == ["start", "stale_signature"]


@pytest.mark.parametrize("second", APIS)
@pytest.mark.parametrize("first", APIS)
async def test_a_fallback_takes_over_in_the_middle_of_a_tool_turn(rig, first, second):
    fallback = MODELS[second] + ("-b" if first == second else "")
    odd_ids = (
        [write("a") | {"id": "functions.write:0"}, write("b")]
        if first == "openai-chat"
        else [write("a"), write("b")]
    )
    script = [
        calls(*odd_ids, reasoning="Plan."),
        {"fault": "quota"},
        calls(write("c"), reasoning="On."),
        "Done.",
    ]
    result = await rig.run(*script, config={"fallback_models": [fallback]}, request={"model": MODELS[first]})
    assert (result.status, result.steps) == ("completed", 3)
    assert [request.api for request in rig.server.requests] == [first, first, second, second]
    assert len(rig.server.requests[-1].tool_results) == 3


async def test_a_fallback_follows_spent_retries_and_lasts_for_one_turn(rig):
    config = {"fallback_models": ["chat/spare"], "retry": {"max_attempts": 2}}
    async with rig.open(http(500), http(500), "Spare.", "First again.", config=config) as agent:
        await agent.run()
        await agent.run()
    assert [request.model for request in rig.server.requests] == ["qwen3", "qwen3", "spare", "qwen3"]


async def test_a_wrong_key_is_not_hidden_by_a_fallback(rig):
    result = await rig.run(http(401), "Unused.", config={"fallback_models": ["chat/spare"]})
    assert (result.status, result.error.kind) == ("failed", "auth")
    assert "TEST_KEY" in result.error.message
