"""Holding the journal and the marks that commands left against what clients were promised."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from .daemon import Json, Line, Refused
from .load import Promises

_MARK = re.compile(r"mark-[\w-]+")


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    findings: list[str] = field(default_factory=list)

    def fault(self, kind: str, detail: str, count: int = 1) -> None:
        if count:
            self.counts[kind] += count
            self.findings.append(f"{kind}: {detail}")


def audit(line: Line, sessions: Iterable[Promises], marks: Counter[str], tally: Tally) -> None:
    started: set[str] = set()
    for promises in sessions:
        try:
            events = line.events(promises.session_id)
        except Refused as refusal:
            if refusal.kind != "not_found":
                raise
            events = []
        _audit_turns(promises, events, tally)
        started |= _audit_calls(promises, events, marks, tally)
    tally.counts["effects"] += len(marks)
    for mark, times in marks.items():
        tally.fault("effects_repeated", f"{mark} was written {times} times", times - 1)
        if mark not in started:
            tally.fault("effects_not_allowed", f"{mark} has no allowed start in the journal")


def _audit_turns(promises: Promises, events: list[Json], tally: Tally) -> None:
    results = [event["result"] for event in _of_type(events, "turn.ended")]
    ends = Counter(result["turn_id"] for result in results)
    hosts = {event["accepted_as"]: event["turn_id"] for event in _of_type(events, "prompt.delivered")}
    tally.counts.update(turns=len(promises.turns), resumptions=len(_of_type(events, "turn.resumed")))
    for turn_id in promises.turns:
        if (times := ends[hosts.get(turn_id, turn_id)]) != 1:
            tally.fault("turns_lost", f"{turn_id} was acknowledged, and ended {times} times")
    for result in results:
        if result["status"] in ("completed", "cancelled", "stopped"):
            tally.counts[f"turns_{result['status']}"] += 1
        elif (result["error"] or {}).get("kind") == "crashed":
            tally.counts["turns_crashed"] += 1
        else:
            tally.fault("turns_failed", f"{result['turn_id']} is {result['status']}: {result['error']}")
    stored = {event["approval_id"]: event["decision"] for event in _of_type(events, "approval.decided")}
    for approval_id, decision in promises.decisions.items():
        if stored.get(approval_id) != decision:
            tally.fault("decisions_lost", f"{approval_id} of {promises.session_id}")


def _audit_calls(promises: Promises, events: list[Json], marks: Counter[str], tally: Tally) -> set[str]:
    """Returns the marks of the calls that were started with leave."""
    mark_of = {
        part["id"]: found[0]
        for reply in _of_type(events, "model.replied")
        for part in reply["message"]["parts"]
        if (found := _MARK.search(part.get("arguments", {}).get("command", "")))
    }
    for finished in _of_type(events, "tool.finished"):
        result = finished["result"]
        if mark := mark_of.get(result["call_id"]):
            tally.counts["calls_interrupted"] += "outcome unknown" in result["text"]
            if not result["is_error"] and not marks[mark]:
                tally.fault("effects_missing", f"{mark} was reported done")
    verdicts = {event["call_id"]: event["verdict"]["outcome"] for event in _of_type(events, "tool.decided")}
    denied = {
        asked["call_id"]
        for asked in _of_type(events, "approval.requested")
        if promises.decisions.get(asked["approval_id"]) == "deny"
    }
    started = {event["call_id"] for event in _of_type(events, "tool.started")} - denied
    return {mark for call, mark in mark_of.items() if call in started and verdicts.get(call) == "allowed"}


def _of_type(events: list[Json], kind: str) -> list[Json]:
    return [event["data"] for event in events if event["type"] == kind]
