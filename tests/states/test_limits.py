import json

import pytest

from agentd.api import UsageError
from tests.support.scripts import APIS, MODELS, bash, call, calls, write
from tests.support.waiting import is_running, written

USAGE = {"input_tokens": 1000, "cached_tokens": 400, "output_tokens": 100, "reasoning_tokens": 30}
LOOK = calls(call("list_files"), usage=USAGE)
PRICES = {
    "models": {
        name: {"input_price": 10, "cache_read_price": 1, "output_price": 100} for name in MODELS.values()
    }
}
STEP_COST = (600 * 10 + 400 * 1 + 100 * 100) / 1e6


@pytest.mark.parametrize(
    ("limits", "steps"),
    [({"max_steps": 2}, 2), ({"max_tokens": 3000}, 3), ({"max_cost": STEP_COST * 1.5}, 2)],
)
async def test_a_limit_is_checked_before_every_model_call(rig, limits, steps):
    result = await rig.run(LOOK | {"repeat": 9}, config=PRICES, request={"limits": limits})
    assert (result.status, result.error.kind, result.steps) == ("limit", *limits, steps)
    assert len(rig.server.requests) == steps


async def test_an_answer_on_the_last_step_completes(rig):
    assert (await rig.run(LOOK, "Done.", request={"limits": {"max_steps": 2}})).status == "completed"


async def test_the_time_limit_interrupts_a_stream(rig):
    result = await rig.run({"text": "a b", "hold": True}, request={"limits": {"timeout": 0.3}})
    assert (result.status, result.error.kind) == ("limit", "timeout")


async def test_the_time_limit_kills_a_command(rig):
    async with rig.open("Warmed up.", bash("echo $$ > pid; exec sleep 600")) as agent:
        await agent.run()
        result = await agent.run(limits={"timeout": 2})
    assert (result.status, result.error.kind) == ("limit", "timeout")
    assert not is_running(int(written(rig.cwd / "pid")))


@pytest.mark.parametrize("api", APIS)
async def test_usage_covers_this_turn_only_and_means_the_same_everywhere(rig, api):
    async with rig.open("Earlier.", LOOK, {"text": "Done.", "usage": USAGE}, config=PRICES) as agent:
        await agent.run(model=MODELS[api])
        usage = (await agent.run(model=MODELS[api])).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (2000, 800, 200)
    assert usage.cost_usd == pytest.approx(2 * STEP_COST)


async def test_an_unknown_price_is_null(rig):
    assert (await rig.run("Done.")).usage.cost_usd is None


async def test_a_cost_limit_is_refused_when_any_models_price_is_unknown(rig):
    config = {
        "models": {"chat/qwen3": {"input_price": 1, "output_price": 1}},
        "fallback_models": ["chat/other"],
    }
    with pytest.raises(UsageError, match="price of chat/other is unknown"):
        await rig.run(config=config, request={"limits": {"max_cost": 1}})


@pytest.mark.parametrize("model", [*MODELS.values(), "script/replies.json"])
async def test_the_calls_of_a_refused_reply_do_not_run(rig, model):
    reply = calls(write("a"), text="I will not.", stop="refusal")
    (rig.cwd / "replies.json").write_text(json.dumps([reply]))
    result = await rig.run(reply, request={"model": model})
    assert (result.status, result.error.kind, (rig.cwd / "a").exists()) == ("failed", "refusal", False)


async def test_a_client_cannot_raise_the_daemons_limit(rig):
    with pytest.raises(UsageError, match="only lower"):
        await rig.run(config={"limits": {"max_steps": 5}}, request={"limits": {"max_steps": 6}})


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("stop", "status"), [("length", "limit"), ("refusal", "failed")])
async def test_a_cut_or_refused_answer_is_not_a_success(rig, api, stop, status):
    reply = {"text": "The answer is", "stop": stop, "repeat": 9}
    result = await rig.run(reply, request={"model": MODELS[api]})
    assert result.status == status
