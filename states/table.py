"""Every state, edge and guard of a turn. No I/O happens here.

An executor does its state's work and returns a trigger; `fire` follows the edge. Guards are
invariants, not routing: a trigger with no edge, or a guard that fails, is a bug and raises.

All sessions share one synchronous machine and are never registered with it, so a session costs it
nothing. `AsyncMachine` is avoided because it swallows cancellation.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple, Protocol, cast

from transitions import EventData, Machine, MachineError, Transition
from transitions import State as MachineState

from states.projection import SessionState


class State(StrEnum):
    IDLE = "Idle"
    CHECKING_QUEUE = "CheckingQueue"
    COMPACTING = "Compacting"
    STREAMING_LLM = "StreamingLLM"
    POST_STREAM = "PostStream"
    EVALUATING_TOOLS = "EvaluatingTools"
    APPROVING_TOOLS = "ApprovingTools"
    BLOCKING_TOOLS = "BlockingTools"
    EXECUTING_TOOLS = "ExecutingTools"
    POST_TOOL_EXECUTION = "PostToolExecution"
    COMPLETING = "Completing"
    ERROR = "Error"
    CANCELLED = "Cancelled"
    STOPPED = "Stopped"


class Trigger(StrEnum):
    START = "start"
    REST = "rest"
    CALL_MODEL = "call_model"
    COMPACT = "compact"
    REPLIED = "replied"
    RETRY = "retry"
    EVALUATE = "evaluate"
    ASK = "ask"
    BLOCK = "block"
    PARK = "park"
    WAIT = "wait"
    EXECUTE = "execute"
    EXECUTED = "executed"
    PROCEED = "proceed"
    COMPLETE = "complete"
    FINISH = "finish"
    FAIL = "fail"
    CANCEL = "cancel"
    STOP = "stop"


ENDING = (State.ERROR, State.CANCELLED, State.STOPPED)
# These can be cancelled, timed out or failed at any await.
WORKING = tuple(state for state in State if state is not State.IDLE and state not in ENDING)


def has_turn(session: SessionState) -> bool:
    return session.turn is not None


def no_turn(session: SessionState) -> bool:
    return session.turn is None


def calls_open(session: SessionState) -> bool:
    return bool(session.open_calls)


def calls_answered(session: SessionState) -> bool:
    return not session.open_calls


def calls_decided(session: SessionState) -> bool:
    return all(call.outcome not in (None, "ask") for call in session.open_calls)


def is_parked(session: SessionState) -> bool:
    return session.turn is not None and session.turn.parked


def is_waiting(session: SessionState) -> bool:
    return session.turn is not None and session.turn.waiting


class Edge(NamedTuple):
    sources: tuple[State, ...]
    trigger: Trigger
    target: State
    guard: Callable[[SessionState], bool] | None = None


EDGES = (
    Edge((State.IDLE,), Trigger.START, State.CHECKING_QUEUE, has_turn),
    Edge((State.IDLE,), Trigger.REST, State.IDLE),
    Edge((State.CHECKING_QUEUE,), Trigger.CALL_MODEL, State.STREAMING_LLM, calls_answered),
    Edge((State.CHECKING_QUEUE,), Trigger.EVALUATE, State.EVALUATING_TOOLS, calls_open),
    Edge((State.CHECKING_QUEUE,), Trigger.COMPLETE, State.COMPLETING, calls_answered),
    Edge((State.CHECKING_QUEUE,), Trigger.COMPACT, State.COMPACTING, calls_answered),
    Edge((State.COMPACTING,), Trigger.PROCEED, State.CHECKING_QUEUE),
    Edge((State.STREAMING_LLM,), Trigger.REPLIED, State.POST_STREAM),
    Edge((State.STREAMING_LLM,), Trigger.RETRY, State.CHECKING_QUEUE),
    Edge((State.POST_STREAM,), Trigger.EVALUATE, State.EVALUATING_TOOLS, calls_open),
    Edge((State.POST_STREAM,), Trigger.PROCEED, State.CHECKING_QUEUE, calls_answered),
    Edge((State.EVALUATING_TOOLS,), Trigger.ASK, State.APPROVING_TOOLS),
    Edge((State.EVALUATING_TOOLS,), Trigger.BLOCK, State.BLOCKING_TOOLS),
    Edge((State.EVALUATING_TOOLS,), Trigger.EXECUTE, State.EXECUTING_TOOLS, calls_decided),
    Edge((State.APPROVING_TOOLS,), Trigger.EXECUTE, State.EXECUTING_TOOLS, calls_decided),
    Edge((State.APPROVING_TOOLS,), Trigger.PARK, State.IDLE, is_parked),
    Edge((State.BLOCKING_TOOLS,), Trigger.EXECUTE, State.EXECUTING_TOOLS, calls_decided),
    Edge((State.EXECUTING_TOOLS,), Trigger.EXECUTED, State.POST_TOOL_EXECUTION, calls_answered),
    Edge((State.EXECUTING_TOOLS, State.COMPLETING), Trigger.WAIT, State.IDLE, is_waiting),
    Edge((State.POST_TOOL_EXECUTION,), Trigger.PROCEED, State.CHECKING_QUEUE),
    Edge((State.COMPLETING,), Trigger.PROCEED, State.CHECKING_QUEUE),
    Edge((State.COMPLETING,), Trigger.EVALUATE, State.EVALUATING_TOOLS, calls_open),
    Edge((State.COMPLETING, *ENDING), Trigger.FINISH, State.IDLE, no_turn),
    Edge((State.IDLE, *WORKING), Trigger.FAIL, State.ERROR, has_turn),
    Edge((State.IDLE, *WORKING), Trigger.CANCEL, State.CANCELLED, has_turn),
    Edge(WORKING, Trigger.STOP, State.STOPPED, has_turn),
)
LEAVING = frozenset(edge.trigger for edge in EDGES if edge.target not in WORKING)


class Stateful(Protocol):
    phase: State


class _BareTransition(Transition):
    """The table has no callbacks, and to look for them at every edge would cost a tenth of a step."""

    def execute(self, event_data: EventData) -> bool:
        for condition in self.conditions:
            if not condition.check(event_data):
                return False
        cast(Stateful, event_data.model).phase = _BY_NAME[cast(str, self.dest)]
        return True


class _Machine(Machine):
    transition_cls = _BareTransition

    def get_model_state(self, model: object) -> MachineState:
        return self.states[cast(Stateful, model).phase]


_BY_NAME = {state.value: state for state in State}
_MACHINE = _Machine(
    model=None,
    states=list(_BY_NAME),
    initial=State.IDLE.value,
    auto_transitions=False,
    model_attribute="phase",
)
for _edge in EDGES:
    for _source in _edge.sources:
        _MACHINE.add_transition(_edge.trigger.value, _source.value, _edge.target.value, _edge.guard)


def fire(subject: Stateful, trigger: Trigger, session: SessionState) -> None:
    """Move `subject.phase` along a declared edge. Raises MachineError if there is none to take."""
    if not _MACHINE.events[trigger].trigger(subject, session):
        raise MachineError(f"the guard on {subject.phase} --{trigger}--> does not hold")
