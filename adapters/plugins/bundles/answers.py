"""What a hook's exit code and output mean, by Claude Code's conventions. Nothing here can allow a call."""

import json
from dataclasses import dataclass

import msgspec

from ports.values import JsonObject, Value, well_formed

BLOCKS = 2
_NEVER_RAN = 126  # from here on: not executable, not found, or killed


@dataclass(frozen=True, slots=True)
class Said:
    objection: str | None = None
    context: str | None = None
    problem: str | None = None  # only stored
    failure: str | None = None  # it gave no verdict, so a call that it guards is denied


class _Specific(Value, frozen=True, rename="camel"):
    permission_decision: str | None = None
    permission_decision_reason: str | None = None
    additional_context: str | None = None
    updated_input: JsonObject | None = None


class _Answer(Value, frozen=True, rename="camel"):
    proceed: bool = msgspec.field(default=True, name="continue")
    stop_reason: str | None = None
    decision: str | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


def read(event: str, code: int, out: str, errors: str) -> Said:
    if code >= _NEVER_RAN:
        return Said(failure=f"exited with code {code}: {errors}")
    said = _printed(event, out.strip())
    if code == BLOCKS:
        return Said(objection=errors or said.objection or "")
    if code:
        return Said(objection=said.objection, problem=f"exited with code {code}, which does not block")
    return said


def _printed(event: str, out: str) -> Said:
    if not out.startswith("{"):
        return Said(context=out if event == "SessionStart" else None)
    try:
        answer = msgspec.convert(json.loads(out, strict=False), _Answer)
    except (ValueError, RecursionError) as error:
        return Said(failure=f"printed an answer that cannot be read: {error}")
    specific = answer.hook_specific_output or _Specific()
    objection = _objection(event, answer, specific)
    return Said(objection and well_formed(objection), well_formed(specific.additional_context or ""))


def _objection(event: str, answer: _Answer, specific: _Specific) -> str | None:
    if not answer.proceed:
        return None if event == "Stop" else answer.stop_reason or ""
    if answer.decision in ("block", "deny"):
        return answer.reason or ""
    if specific.permission_decision not in (None, "allow"):  # "ask" too: a hook cannot put a question
        return specific.permission_decision_reason or ""
    if specific.updated_input is not None:
        return f"A hook wants this call made with other input: {json.dumps(specific.updated_input)}"
    return None
