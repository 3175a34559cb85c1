"""Spans from the real container, as a collector gets them."""

import json

import pytest

from adapters.telemetry import outbox
from tests.support.embedded import Clock
from tests.support.scripts import APIS, MODELS, bash, call, calls, write
from tests.support.waiting import eventually
from tests.telemetry.conftest import CALLER, TRACE, TRACEPARENT, Receiver

PRIVATE = "xyzzy"
USAGE = {"input_tokens": 100, "cached_tokens": 40, "output_tokens": 7}


def private_turn():
    return (
        {"error": {"status": 500, "message": PRIVATE}},
        calls(
            write("a.txt", PRIVATE),
            call("read_file", path=PRIVATE),
            call(PRIVATE),
            call("bash"),
            text=PRIVATE,
            usage=USAGE,
        ),
        {"error": {"status": 400, "message": PRIVATE}},
    )


async def test_every_attempt_and_call_has_a_span_and_none_quotes_anything(rig, receiver):
    await rig.run(*private_turn(), config=receiver.config(), request={"prompt": PRIVATE})
    root = receiver.root()
    assert (root.failed, root.service, root.attributes["gen_ai.conversation.id"]) == (True, "agentd", "s")
    chats = receiver.named("chat")
    assert [span.attributes.get("error.type") for span in chats] == ["unavailable", None, "bad_request"]
    assert chats[1].attributes.items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.request.model", "qwen3"),
        ("gen_ai.usage.input_tokens", 100),
        ("gen_ai.usage.cache_read.input_tokens", 40),
    }
    assert [(span.name, span.attributes["agentd.tool.outcome"]) for span in receiver.named("execute")] == [
        ("execute_tool write_file", "ok"),
        ("execute_tool read_file", "error"),
        ("execute_tool unknown", "invalid"),
        ("execute_tool bash", "invalid"),
    ]
    assert PRIVATE.encode() not in receiver.raw


async def test_content_is_added_on_request_and_is_bounded(rig, receiver):
    await rig.run(*private_turn(), config=receiver.config(content=True), request={"prompt": PRIVATE * 9000})
    [message] = json.loads(receiver.root().attributes["gen_ai.input.messages"])
    assert message["parts"][0]["content"] == PRIVATE * 1600 + "..."
    assert PRIVATE in receiver.named("execute_tool write")[0].attributes["gen_ai.tool.call.arguments"]


async def test_the_judges_model_call_is_under_its_span(rig, receiver):
    ruling = json.dumps({"decision": "approved", "reason": PRIVATE})
    request = {"mode": "auto-with-judge"}
    await rig.run(calls(write("a.txt")), ruling, "Done.", config=receiver.config(), request=request)
    [judge] = receiver.named("judge write_file")
    assert (judge.parent, judge.attributes["agentd.decision"]) == (receiver.root().id, "approved")
    [asked] = [span for span in receiver.named("chat") if span.parent == judge.id]
    assert rig.server.requests[1].headers["traceparent"] == f"00-{asked.trace}-{asked.id}-01"
    assert PRIVATE.encode() not in receiver.raw


async def test_a_summary_is_a_model_call_of_its_turn(rig, receiver):
    async with rig.open("One. " * 2000, "Two.", {"fault": "overflow"}, "A summary.", "Three.") as agent:
        await agent.run()
        await agent.run()
    async with rig.open(config=receiver.config()) as agent:
        assert (await agent.run()).text == "Three."
    receiver.root()
    assert [span.attributes["agentd.model.purpose"] for span in receiver.named("chat")] == [
        "step",
        "aside",
        "step",
    ]


@pytest.mark.parametrize("ending", ["allow", "withdrawn"])
async def test_a_wait_of_a_day_is_ended_by_another_process(rig, receiver, ending):
    async with rig.open(calls(write("a.txt")), "Done.", config=receiver.config()) as agent:
        parked = await agent.run(mode="standard", approver="park")
    clock = Clock()
    clock.ahead = 86_400
    async with rig.open(config=receiver.config(), clock=clock) as agent:
        await (agent.decide_all("allow") if ending == "allow" else agent.service.cancel(parked.turn_id))
        await agent.until_stored("turn.ended")
    [wait] = receiver.named("await_approval")
    assert (wait.parent, wait.attributes["agentd.decision"]) == (receiver.root().id, ending)
    assert wait.end - wait.start >= 86_400e9


async def test_turns_side_by_side_keep_their_own_traces(rig, receiver):
    async with rig.open({"text": "Done.", "repeat": 4, "delay": 0.02}, config=receiver.config()) as agent:
        for turn in [await agent.start(session_id=session, mode="readonly") for session in "abab"]:
            await agent.service.wait(turn)
    turns = {(span.trace, span.id) for span in receiver.named("invoke_agent")}
    assert len({trace for trace, _ in turns}) == 4
    assert {(span.trace, span.parent) for span in receiver.named("chat")} == turns


async def test_an_unsampled_trace_is_passed_on_and_not_exported(rig, receiver):
    await rig.run("Done.", config=receiver.config(), request={"traceparent": f"00-{TRACE}-{CALLER}-00"})
    _, trace, _, flags = rig.server.requests[0].headers["traceparent"].split("-")
    assert (trace, flags, receiver.requests) == (TRACE, "00", [])


@pytest.mark.parametrize("api", APIS)
async def test_with_no_collector_a_model_request_has_the_callers_span(rig, api):
    async with rig.open("One.", "Two.") as agent:
        await agent.run(model=MODELS[api], traceparent=TRACEPARENT)
        await agent.run(model=MODELS[api])
    assert [request.headers.get("traceparent") for request in rig.server.requests] == [TRACEPARENT, None]


@pytest.mark.parametrize("hosts", [[], ["127.0.0.1"]])
async def test_a_host_elsewhere_gets_the_trace_only_if_it_is_listed(rig, receiver, monkeypatch, hosts):
    monkeypatch.setattr("adapters.models.tracing.is_loopback", lambda host: False)
    await rig.run("Done.", config=receiver.config(trace_hosts=hosts))
    assert ("traceparent" in rig.server.requests[0].headers) == bool(hosts)


async def test_a_collector_that_never_answers_holds_up_neither_turns_nor_the_exit(rig, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "QUEUED_SPANS", 2)
    monkeypatch.setattr(outbox, "_LINGER_SECONDS", 0)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
    receiver.answering.clear()
    config = {**receiver.config(flush_timeout=0.05), "http": {"listen": "127.0.0.1:8088"}}
    async with rig.open("One.", bash("true", repeat=3), "Two.", config=config) as agent:
        await agent.run()
        await eventually(lambda: receiver.requests)
        assert (await agent.run()).text == "Two."
        text, _ = await agent.service.metrics.render()
    assert b"agentd_telemetry_dropped_total 0.0" not in text
    assert receiver.spans == []


async def test_spans_wait_for_a_collector_that_is_away_but_an_exit_does_not(rig, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "_LINGER_SECONDS", 0)
    monkeypatch.setattr(outbox, "_FIRST_PAUSE", 0.01)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600")
    with Receiver() as receiver:
        assert (await rig.run("One.", config=receiver.config(flush_timeout=3600))).text == "One."
        caplog.clear()
        async with rig.open("Two.", config=receiver.config()) as agent:
            await agent.run()
            await eventually(lambda: "cannot be reached" in caplog.text)
            with receiver.listening():
                await eventually(lambda: len(receiver.spans) == 2)
    assert receiver.root().name == "invoke_agent agentd"
