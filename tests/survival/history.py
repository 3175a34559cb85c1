"""What must hold of a session's stored events, at any moment and after any crash."""

import json
from collections import Counter

from ports import events


async def records_of(service, session_id):
    records = []
    while page := await service.events(session_id, records[-1].seq if records else 0):
        records += page
    return records


class History:
    def __init__(self, records):
        assert [record.seq for record in records] == list(range(1, len(records) + 1))
        self.events = [record.event for record in records]
        self.calls = {call.id: call for reply in self.of(events.ModelReplied) for call in reply.message.calls}
        self.results = {event.result.call_id: event.result for event in self.of(events.ToolFinished)}
        self.hosts = {event.accepted_as: event.turn_id for event in self.of(events.PromptDelivered)}

    def of(self, kind, upto=None):
        return [event for event in self.events[:upto] if isinstance(event, kind)]

    def check(self, effects):
        """`effects` are the session's own, and no two of its calls that have one are alike."""
        self._check_turns()
        self._check_calls()
        self._check_effects(effects)

    def _check_turns(self):
        accepted = [event.turn_id for event in self.of(events.TurnAccepted)]
        assert_unique(accepted, "a turn was accepted twice")
        assert_unique([e.accepted_as for e in self.of(events.PromptDelivered)], "a prompt was given twice")
        waiting, current = [], None
        for event in self.events:
            match event:
                case events.TurnAccepted():
                    waiting.append(event.turn_id)
                case events.TurnStarted():
                    assert current is None, "two turns ran at once"
                    current = waiting.pop(0)
                    assert current == event.turn_id, "a turn jumped the queue"
                case events.TurnEnded() if event.turn_id == current:
                    current = None
                case events.TurnEnded():
                    assert event.turn_id in waiting, "a turn ended twice"
                    assert event.result.status == "cancelled"
                    waiting.remove(event.turn_id)
                case events.PromptDelivered() if event.accepted_as != current:
                    assert event.turn_id == current
                    waiting.remove(event.accepted_as)
                case _ if not isinstance(event, events.Mail):
                    assert event.turn_id == current, f"{event.type} outside its turn"

    def _check_calls(self):
        unanswered = set()
        for event in self.events:
            match event:
                case events.ModelReplied():
                    assert not unanswered, "the model was asked before every call had its result"
                    unanswered, turn_id = {call.id for call in event.message.calls}, event.turn_id
                case events.ToolFinished():
                    assert event.result.call_id in unanswered, "a call has two results"
                    unanswered.remove(event.result.call_id)
                case events.TurnEnded() if unanswered:
                    assert event.turn_id != turn_id, "a turn ended with a call that has no result"
        assert_unique(
            [e.approval_id for e in self.of(events.ApprovalDecided)], "an approval was decided twice"
        )
        assert_unique([e.call_id for e in self.of(events.ApprovalRequested)], "a call was asked about twice")

    def _check_effects(self, effects):
        assert_unique([json.dumps(e.arguments, sort_keys=True) for e in effects], "an effect happened twice")
        for effect in effects:
            stored = {
                call.id for e in self.of(events.ModelReplied, effect.stored) for call in e.message.calls
            }
            made = [call_id for call_id in stored if self.calls[call_id].arguments == effect.arguments]
            assert len(made) == 1, f"{effect} came before its call was stored"
            self._check_leave(made[0], effect.stored)
        ran = [effect.arguments for effect in effects]
        for decided in self.of(events.ToolDecided):
            result = self.results.get(decided.call_id)
            if result and decided.action and not decided.action.read_only:
                happened = self.calls[decided.call_id].arguments in ran
                assert happened or result.is_error, f"{result} reports what did not happen"
                assert not happened or "Not run" not in result.text, f"{result} denies what happened"

    def _check_leave(self, call_id, stored):
        def about(kind):
            return [event for event in self.of(kind, stored) if event.call_id == call_id]

        outcomes = [decided.verdict.outcome for decided in about(events.ToolDecided)]
        assert outcomes[-1:] == ["allowed"], "an effect came before its verdict was stored"
        assert set(outcomes) <= {"ask", "allowed"}, "an effect followed a refusal"
        assert about(events.ToolStarted), "an effect came before its intent was stored"
        if "ask" in outcomes:
            [asked] = about(events.ApprovalRequested)
            decisions = {e.approval_id: e.decision for e in self.of(events.ApprovalDecided, stored)}
            assert decisions.get(asked.approval_id) == "allow", "an effect had no approval"


def assert_unique(values, problem):
    repeated = [value for value, times in Counter(values).items() if times > 1]
    assert not repeated, f"{problem}: {repeated}"
