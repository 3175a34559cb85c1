from types import SimpleNamespace
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
from transitions import MachineError

from agentd.api import Judgement
from states import driver
from states.executors import EXECUTORS
from states.projection import SessionState
from states.table import EDGES, WORKING, State, Trigger, fire
from tests.support.scripts import calls, write

DECLARED = {(source, edge.trigger) for edge in EDGES for source in edge.sources}
# The driver returns these on a working state's behalf.
INTERRUPTIONS = {
    (state, trigger) for state in WORKING for trigger in (Trigger.CANCEL, Trigger.FAIL, Trigger.STOP)
}


def reachable_from(start):
    seen, frontier = set(), [start]
    while frontier:
        seen.add(state := frontier.pop())
        frontier += [edge.target for edge in EDGES if state in edge.sources and edge.target not in seen]
    return seen


@pytest.mark.parametrize("start", State)
def test_every_state_is_reachable_from_every_other(start):
    assert reachable_from(start) == set(State)


def test_the_triggers_that_executors_can_return_are_exactly_the_declared_edges():
    """mypy proves that an executor returns nothing outside its annotation."""
    assert set(EXECUTORS) == set(State)
    returnable = set()
    for state, executor in EXECUTORS.items():
        annotation = get_type_hints(executor)["return"]
        assert get_origin(annotation) is Literal
        returnable |= {(state, trigger) for trigger in get_args(annotation)}
    assert returnable | INTERRUPTIONS == DECLARED


def test_a_trigger_leads_to_one_state():
    assert len(DECLARED) == sum(len(edge.sources) for edge in EDGES)


async def test_real_turns_enter_every_state(rig, monkeypatch):
    entered = set()

    def spy(subject, trigger, state):
        fire(subject, trigger, state)
        entered.add(subject.phase)

    async def review(case, model):
        return Judgement("approved", "fine")

    monkeypatch.setattr(driver, "fire", spy)
    script = [
        calls(write("a")),
        "ok",
        calls(write("b")),
        {"error": {"status": 400}},
        {"text": "a b", "hold": True},
    ]
    async with rig.open(*script, judge=SimpleNamespace(review=review)) as agent:
        await agent.run(mode="standard", approver="judge")
        await agent.run(mode="standard", limits={"max_steps": 1})
        await agent.run()
        held = await agent.start()
        await rig.requests(5)
        await agent.service.cancel(held)
        await agent.service.wait(held)
        rig.server.add("- a summary")
        await agent.run("", task="compact")
    assert entered == set(State)


def test_an_undeclared_edge_raises():
    with pytest.raises(MachineError, match="execute"):
        fire(SimpleNamespace(phase=State.IDLE), Trigger.EXECUTE, SessionState())


def test_a_guard_that_does_not_hold_raises_and_moves_nothing():
    subject = SimpleNamespace(phase=State.IDLE)
    with pytest.raises(MachineError, match="guard"):
        fire(subject, Trigger.START, SessionState())
    assert subject.phase is State.IDLE


def test_sessions_share_the_machine_without_touching_one_another():
    first, second = SimpleNamespace(phase=State.STREAMING_LLM), SimpleNamespace(phase=State.STREAMING_LLM)
    fire(first, Trigger.REPLIED, SessionState())
    assert (vars(first), vars(second)) == ({"phase": State.POST_STREAM}, {"phase": State.STREAMING_LLM})
