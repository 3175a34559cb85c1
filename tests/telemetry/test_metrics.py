"""Metrics from the real container."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from adapters.telemetry.labels import Label
from agentd.api import Settings, UsageError
from tests.support.scripts import call, calls, config_for, write
from tests.support.waiting import eventually

MODEL = "chat/qwen3"
METERED = {"http": {"listen": "127.0.0.1:8088"}, "models": {MODEL: {"input_price": 1, "output_price": 0}}}


async def scrape(agent, turns):
    """Once that many turns have been measured."""

    async def samples():
        text, content_type = await agent.service.metrics.render()
        assert content_type.startswith("text/plain")
        families = text_string_to_metric_families(text.decode())
        found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
        return found if found["agentd_turn_duration_seconds_count",] == turns else None

    return await eventually(samples)


async def test_what_a_turn_did_is_counted(rig):
    usage = {"input_tokens": 1000, "output_tokens": 5}
    replies = (
        {"error": {"status": 500}},
        calls(write("a.txt"), usage=usage),
        {"text": "Done.", "usage": usage},
    )
    async with rig.open(*replies, config=METERED) as agent:
        parked = await agent.run(mode="standard", approver="park")
        assert (await scrape(agent, 0))["agentd_open_turns", "parked"] == 1
        await agent.decide_all("allow")
        await agent.service.wait(parked.turn_id)
        found = await scrape(agent, 1)
    assert found.items() >= {
        (("agentd_open_turns", "parked"), 0),
        (("agentd_turns_total", "completed"), 1),
        (("agentd_turns_total", "failed"), 0),
        (("agentd_steps_total",), 2),
        (("agentd_model_requests_total", MODEL, "ok"), 2),
        (("agentd_model_requests_total", MODEL, "unavailable"), 1),
        (("agentd_model_duration_seconds_count", MODEL), 3),
        (("agentd_tokens_total", MODEL, "input"), 2000),
        (("agentd_cost_usd_total", MODEL), 0.002),
        (("agentd_tool_calls_total", "ok", "write_file"), 1),
        (("agentd_tool_duration_seconds_count", "write_file"), 1),
        (("agentd_approvals_total", "allow"), 1),
    }
    assert found["process_resident_memory_bytes",] > 0


async def test_made_up_names_get_no_series(rig):
    async with rig.open(calls(call("xyzzy")), "Done.", {"error": {"status": 404}}, config=METERED) as agent:
        await agent.run("xyzzy")
        await agent.run(model="chat/xyzzy", session_id="xyzzy")
        found = await scrape(agent, 2)
    assert "xyzzy" not in repr(found)
    assert found["agentd_model_requests_total", "other", "model_not_found"] == 1
    assert found["agentd_tool_calls_total", "invalid", "other"] == 1


def test_real_names_are_bounded_too():
    label = Label(2)
    assert [label.of(name, is_real=True) for name in "abcab"] == ["a", "b", "other", "a", "b"]


async def test_only_a_daemon_that_listens_keeps_metrics(rig):
    for options in ({}, {"config": METERED, "as_daemon": False}):
        async with rig.open(**options) as agent:
            assert agent.service.metrics is None


async def test_metrics_outlast_a_rejected_reload_and_one_without_the_port(rig):
    listening = {"http": {"listen": "127.0.0.1:0", "auth": "none"}}
    async with rig.open("One.", "Two.", config=listening) as agent:
        with pytest.raises(UsageError):
            await agent.service.housekeeping.reload(
                Settings(**config_for(rig.server, policy={"deny": ["nope"]}))
            )
        await agent.run()
        await agent.service.housekeeping.reload(Settings(**config_for(rig.server)))
        await agent.run()
        text, _ = await agent.service.metrics.render()
    assert b'turns_total{status="completed"} 2' in text
