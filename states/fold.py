"""The fold: how each event changes a session's state. It is the same live and in recovery."""

from collections.abc import Iterable
from typing import assert_never

from ports import events
from ports.messages import AssistantMessage, Text, ToolResult, ToolResults, UserMessage
from ports.records import Record
from ports.turns import Denial
from ports.usage import Usage
from states.projection import Call, SessionState, Turn


def apply(state: SessionState, record: Record) -> None:
    state.seq = record.seq
    event = record.event
    match event:
        case events.TurnAccepted():
            accepted = Turn(event.turn_id, event.prompt, event.settings, event.steers, event.dependent)
            state.queue[accepted.id] = accepted
            _cancel_orphans(state, [accepted])
        case events.CancelRequested():
            if turn := _turn_answering_for(state, event.turn_id):
                turn.cancelled = True
        case events.ApprovalDecided():
            for call in state.batch.values():
                if call.approval_id == event.approval_id:
                    call.decision = event
        case events.TurnStarted():
            state.turn = state.queue.pop(event.turn_id)
            state.turn.worked_at = record.at
        case events.TurnEnded():
            if state.queue.pop(event.turn_id, None) is None:
                state.turn = None
                state.batch = {}
            if not event.result.answered:
                state.cut_short = event.turn_id
                _cancel_orphans(state, state.queue.values())
        case _:
            turn = state.turn
            assert turn is not None, f"{record.type} outside a turn"
            if not isinstance(event, events.TurnResumed):
                turn.elapsed += max(0, record.at - turn.worked_at)
            turn.worked_at = record.at
            _apply_to_turn(state, turn, event)


def _apply_to_turn(state: SessionState, turn: Turn, event: events.Work) -> None:
    match event:
        case events.TurnResumed():
            turn.parked = False
        case events.TurnParked():
            turn.parked = True
        case events.PromptDelivered():
            _deliver(state, turn, event.accepted_as)
        case events.NoteAdded():
            state.last_said[event.source] = event.text
            _add_note(state, event.text)
        case events.AnswerRefused():
            turn.reworks += 1
            _add_note(state, event.feedback)
        case events.ContextChanged():
            state.context = event
            state.signed_from = len(state.messages)
        case events.ModelReplied():
            state.messages.append(event.message)
            state.batch = {call.id: Call(call) for call in event.message.calls}
            turn.steps += 1
            turn.text, turn.stop = event.message.text, event.stop
            turn.failures, turn.waited = 0, 0
            _spend(turn, event.usage)
        case events.ModelFailed():
            _spend(turn, event.usage)
            turn.failures += 1
            turn.waited += event.wait
            if event.next == "fallback":
                turn.model_index += 1
                turn.failures, turn.waited = 0, 0
        case events.ModelInterrupted():
            state.messages.append(AssistantMessage((Text(event.text),)))
            turn.text = event.text
        case events.ToolDecided():
            _decide(turn, state.batch[event.call_id], event)
        case events.ApprovalRequested():
            state.batch[event.call_id].approval_id = event.approval_id
        case events.ToolStarted():
            state.batch[event.call_id].started = True
        case events.ToolFinished():
            _finish(state, event.result)
        case _:
            assert_never(event)


def _turn_answering_for(state: SessionState, turn_id: str) -> Turn | None:
    if state.turn and (turn_id == state.turn.id or turn_id in state.turn.steers):
        return state.turn
    return state.queue.get(turn_id)


def _cancel_orphans(state: SessionState, turns: Iterable[Turn]) -> None:
    """Otherwise a steer would restart work that was cancelled, rejected or out of budget."""
    for turn in turns:
        if turn.dependent and turn.host == state.cut_short:
            turn.cancelled = turn.orphaned = True


def _deliver(state: SessionState, turn: Turn, accepted_as: str) -> None:
    if accepted_as == turn.id:
        prompt = turn.prompt
        turn.delivered = True
    else:
        prompt = state.queue.pop(accepted_as).prompt
        turn.steers.add(accepted_as)
    state.messages.append(prompt)
    state.latest_intent = prompt.text
    state.first_intent = state.first_intent or prompt.text


def _add_note(state: SessionState, text: str) -> None:
    note = UserMessage((Text(f"<system-reminder>\n{text}\n</system-reminder>"),), hidden=True)
    # Providers refuse anything between a call and its result.
    (state.held if state.open_calls else state.messages).append(note)


def _spend(turn: Turn, usage: Usage | None) -> None:
    if usage is not None:
        turn.usage = usage if turn.usage is None else turn.usage + usage


def _decide(turn: Turn, call: Call, event: events.ToolDecided) -> None:
    verdict = event.verdict
    call.approved = call.outcome == "ask" and verdict.outcome == "allowed"
    call.verdict = verdict
    call.action = event.action or call.action
    _spend(turn, event.usage)
    if verdict.outcome in ("denied", "rejected", "blocked"):
        request = call.request
        turn.denials.append(
            Denial(request.name, request.arguments, verdict.outcome, verdict.by, verdict.reason)
        )
        turn.rejected |= verdict.outcome == "rejected"


def _finish(state: SessionState, result: ToolResult) -> None:
    state.batch[result.call_id].result = result
    results = tuple(call.result for call in state.batch.values() if call.result)
    if len(results) == len(state.batch):
        state.messages += [ToolResults(results), *state.held]
        state.held = []
